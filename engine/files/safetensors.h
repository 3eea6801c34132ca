// The safetensors format: a header's length, a JSON header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/files/shared_bytes.h"

namespace parsimony {

bool are_finite(std::span<const float> values);

struct StoredTensor {
  using Sizes = std::vector<std::int64_t>;

  std::string dtype;
  Sizes shape;
  SharedBytes bytes;

  static StoredTensor of(std::span<const float> values, Sizes shape);
  static StoredTensor of(std::span<const double> values);
  static StoredTensor of(std::span<const std::int64_t> values);

  // From F16, BF16, F32 or F64.
  std::vector<float> floats() const;
  // Without a copy. It is empty unless they are F32, and aligned.
  std::span<const float> in_place() const;
  std::vector<double> doubles() const;
  std::vector<std::int64_t> integers() const;
};

struct TensorFile {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::string source = {};  // the file's name, for errors

  // These throw, naming the file, if the entry is missing or has another shape.
  const StoredTensor& tensor(const std::string& name, const StoredTensor::Sizes& shape) const;
  const std::string& text(const std::string& key) const;
  // And also if a value is not finite.
  std::vector<float> floats(const std::string& name, const StoredTensor::Sizes& shape) const;
};

TensorFile parse_safetensors(const SharedBytes& bytes);
TensorFile read_safetensors(const std::filesystem::path& path);
// Reads only the header. It is empty for a file that is missing or damaged.
std::map<std::string, std::string> read_metadata(const std::filesystem::path& path);
// Atomically.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace parsimony
