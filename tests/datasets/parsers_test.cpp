#include "tests/datasets/parsers.h"

#include "tests/support.h"

namespace parsimony {

TEST_CASE("a damaged file gives a result or a message, and nothing else") {
  for (const auto& entry : parsers()) {
    const Parser& parser = entry.second;
    CAPTURE(entry.first);
    REQUIRE(error_of([&] { parser.parse(parser.example); }) == "no error");
    int refused = 0;
    for (std::uint64_t trial = 0; trial < 1500; ++trial) {
      const Random random{trial};
      std::string bytes = parser.example;
      const int size = static_cast<int>(bytes.size());
      for (std::uint64_t edit = 0; edit <= trial % 3; ++edit)  // the structure is near the ends
        bytes[(size - 20 + random.below(2 * edit, 180)) % size] =
            static_cast<char>(random.below(2 * edit + 1, 256));
      if (trial % 5 == 0) bytes.resize(random.below(9, size));
      try {
        parser.parse(bytes);
      } catch (const std::runtime_error&) {
        ++refused;
      }
    }
    CHECK(refused > 200);
  }
}

TEST_CASE("headers past a limit are refused before any memory is taken") {
  const auto refusal = [](const char* parser, const std::string& bytes) {
    return error_of([&] { parsers().at(parser).parse(bytes); });
  };
  const auto mentions_limit = [](const std::string& message) {
    return message.find("limit") != std::string::npos;
  };
  CHECK(mentions_limit(
      refusal("npy", parsers().at("npy").example.substr(0, 10) +
                         "{'descr': '<f4', 'fortran_order': False, 'shape': (9000000, 9000000)}" +
                         std::string(60, ' '))));
  CHECK(mentions_limit(refusal("safetensors", std::string("\0\0\0\0\0\1\0\0{}", 10))));
  CHECK(mentions_limit(refusal(
      "safetensors", std::string("\x40\0\0\0\0\0\0\0", 8) + "{\"a\":" + std::string(59, '['))));
  CHECK(mentions_limit(refusal("pickle", "\x80\x02" + std::string(3'000'000, ']'))));
}

}  // namespace parsimony
