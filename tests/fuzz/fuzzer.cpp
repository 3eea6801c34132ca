// A libFuzzer target for the parser named PARSIMONY_PARSER.
#include <cstdint>
#include <fstream>

#include "tests/datasets/parsers.h"

namespace {

const parsimony::Parser& parser() { return parsimony::parsers().at(PARSIMONY_PARSER); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names

// Starts the corpus, which is the last argument, with the parser's example.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  std::ofstream(std::string((*argv)[*argc - 1]) + "/example", std::ios::binary) << parser().example;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    parser().parse({data, data + size});
  } catch (const std::runtime_error&) {
    // A refusal is a right answer.
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
