#include "tests/datasets/parsers.h"

#include <sstream>

#include "datasets/cub.h"
#include "datasets/files/npy.h"
#include "datasets/formats.h"
#include "engine/files/safetensors.h"

namespace parsimony {
namespace {

using namespace std::string_literals;

void parse_idx(const std::string& bytes) {
  if (bytes.size() > 3 && bytes[3] == 1) {
    parse_idx_labels(bytes);
  } else {
    parse_idx_images(bytes);
  }
}

template <auto Parse>
void parse_cifar(const std::string& bytes) {
  Images images{32, 32, 3};
  Parse(bytes, 10, images);
}

std::string pickled_batch() {
  return "\x80\x02}q\x01(U\x04"s +
         "datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\x01"s +
         "b\x87R(K\x01K\x01M\0\x0c\x86"s +
         "cnumpy\ndtype\nU\x02u1K\0K\x01\x87RK\x03U\x01|\x86\x62\x89T\0\x0c\0\0"s +
         std::string(3072, 'x') + "tbU\x06labels](K\x07"s + "eu.";
}

void parse_tensors(const std::string& bytes) {
  for (const auto& [name, tensor] : parse_safetensors(bytes).tensors) tensor.floats();
}

std::string tensor_file() {
  const std::string header =
      R"({"__metadata__":{"a":"b"},"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},"h":{"dtype":"F16","shape":[2],"data_offsets":[8,12]}})";
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string(12, '\1');
}

// The tables follow one another, parted by '|'.
void parse_cub(const std::string& bytes) {
  std::istringstream in(bytes);
  const auto next = [&](const char* = nullptr) {
    std::string table;
    std::getline(in, table, '|');
    return table;
  };
  const int classes = static_cast<int>(parse_cub_index("cub", next).classes.size());
  parse_cub_attributes(next(), classes);
  parse_class_split(next(), classes);
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> table = {
      {"idx", {"\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x03pixels"s, parse_idx}},
      {"cifar", {std::string(3073, '\7'), parse_cifar<parse_cifar_binary>}},
      {"pickle", {pickled_batch(), parse_cifar<parse_cifar_pickle>}},
      {"npy",
       {npy_header({2, 3}) + std::string(24, '\1'),
        [](const std::string& bytes) { parse_npy(bytes); }}},
      {"safetensors", {tensor_file(), parse_tensors}},
      {"cub",
       {"1 a\n2 b\n3 c\n|1 a/1.jpg\n2 b/2.jpg\n|1 1\n2 3\n|1 1\n2 0\n|1 0 0 5.0 5\n2 1 1 2 2\n|1.5 "
        "2\n0 1\n3 4\n|train 1\nval 2\ntest 3\n",
        parse_cub}}};
  return table;
}

}  // namespace parsimony
