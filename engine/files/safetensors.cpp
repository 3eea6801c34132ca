#include "engine/files/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/error.h"
#include "engine/files/atomic_file.h"

namespace parsimony {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t max_header_bytes = 16 << 20;
constexpr int max_nesting = 8;

template <class T>
std::string bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::vector<T> values_of(const StoredTensor& tensor, std::string_view dtype) {
  if (tensor.dtype != dtype) throw Error("holds {}, not {}", tensor.dtype, dtype);
  std::vector<T> values(tensor.bytes.size() / sizeof(T));
  tensor.bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

template <class T, class Convert>
std::vector<float> converted(const StoredTensor& tensor, Convert convert) {
  const std::vector<T> values = values_of<T>(tensor, tensor.dtype);
  std::vector<float> result(values.size());
  std::ranges::transform(values, result.begin(), convert);
  return result;
}

float from_half(std::uint16_t bits) {
  // Placed in a float's fields, the value is right but for the exponent's bias.
  const std::uint32_t sign = (bits & 0x8000U) << 16, rest = (bits & 0x7FFFU) << 13;
  return (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(sign | rest | 0x7F800000U)
                                   : std::bit_cast<float>(sign | rest) * 0x1p112F;
}

int item_bytes(const std::string& dtype) {
  static const std::map<std::string, int> sizes = {
      {"F64", 8}, {"I64", 8}, {"U64", 8},  {"F32", 4},     {"I32", 4},
      {"U32", 4}, {"F16", 2}, {"BF16", 2}, {"I16", 2},     {"U16", 2},
      {"I8", 1},  {"U8", 1},  {"BOOL", 1}, {"F8_E4M3", 1}, {"F8_E5M2", 1}};
  if (!sizes.contains(dtype)) throw Error("has a tensor of the unknown type '{:.20}'", dtype);
  return sizes.at(dtype);
}

// Takes it off the front of `bytes`.
Json read_header(SharedBytes& bytes) {
  const auto take = [&](std::uint64_t count) {
    if (count > bytes.size()) throw Error("is cut off, or is not a safetensors file");
    return std::exchange(bytes, bytes.part(count, SIZE_MAX)).part(0, count);
  };
  const SharedBytes start = take(8);
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\x02\x8a"))
    throw Error("is a PyTorch pickle, not safetensors; convert it first (see docs/experiments.md)");
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length > max_header_bytes)
    throw Error("is not a safetensors file, or its header of {} bytes is past the limit of {}",
                length, max_header_bytes);
  return Json::parse(std::string(take(length)), [](int depth, Json::parse_event_t, const Json&) {
    if (depth > max_nesting)
      throw Error("its header nests deeper than the limit of {}", max_nesting);
    return true;
  });
}

}  // namespace

bool are_finite(std::span<const float> values) {
  int others = 0;
#pragma omp simd reduction(| : others)
  for (std::size_t i = 0; i < values.size(); ++i)  // NOLINT(modernize-loop-convert): for OpenMP
    others |= std::abs(values[i]) <= FLT_MAX ? 0 : 1;
  return others == 0;
}

StoredTensor StoredTensor::of(std::span<const float> values, Sizes shape) {
  return {"F32", std::move(shape), bytes_of(values)};
}
StoredTensor StoredTensor::of(std::span<const double> values) {
  return {"F64", {std::ssize(values)}, bytes_of(values)};
}
StoredTensor StoredTensor::of(std::span<const std::int64_t> values) {
  return {"I64", {std::ssize(values)}, bytes_of(values)};
}

std::span<const float> StoredTensor::in_place() const {
  if (dtype != "F32" || reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(float) != 0)
    return {};
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

std::vector<double> StoredTensor::doubles() const { return values_of<double>(*this, "F64"); }
std::vector<std::int64_t> StoredTensor::integers() const {
  return values_of<std::int64_t>(*this, "I64");
}

std::vector<float> StoredTensor::floats() const {
  if (dtype == "F64")
    return converted<double>(*this, [](double value) { return static_cast<float>(value); });
  if (dtype == "BF16")
    return converted<std::uint16_t>(
        *this, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  if (dtype == "F16") return converted<std::uint16_t>(*this, from_half);
  return values_of<float>(*this, "F32");
}

const StoredTensor& TensorFile::tensor(const std::string& name,
                                       const StoredTensor::Sizes& shape) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) throw Error("{}: {} is missing", source, name);
  if (found->second.shape != shape)
    throw Error("{}: {} has shape {}, and the model needs {}", source, name, found->second.shape,
                shape);
  return found->second;
}

std::vector<float> TensorFile::floats(const std::string& name,
                                      const StoredTensor::Sizes& shape) const {
  const StoredTensor& stored = tensor(name, shape);
  try {
    std::vector<float> values = stored.floats();
    if (!are_finite(values)) throw Error("holds values that are not finite");
    return values;
  } catch (const Error& error) {
    throw Error("{}: {} {}", source, name, error.what());
  }
}

const std::string& TensorFile::text(const std::string& key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end())
    throw Error("{}: is not a Parsimony checkpoint: its metadata has no {}", source, key);
  return found->second;
}

TensorFile parse_safetensors(const SharedBytes& bytes) try {
  SharedBytes data = bytes;
  const Json header = read_header(data);
  if (!header.is_object()) throw Error("its header is not a JSON object");
  const auto available = static_cast<double>(data.size());

  TensorFile file;
  std::multimap<std::pair<double, double>, StoredTensor*> by_offset;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      if (!entry.is_null()) entry.get_to(file.metadata);
      continue;
    }
    StoredTensor& tensor = file.tensors[name];
    entry.at("dtype").get_to(tensor.dtype);
    double size = item_bytes(tensor.dtype);
    for (const Json& axis : entry.at("shape")) {
      if (!axis.is_number_unsigned() || axis > INT64_MAX)
        throw Error("{:.80} has an impossible shape", name);
      size *= tensor.shape.emplace_back(axis);
    }
    const auto range = entry.at("data_offsets").get<std::pair<double, double>>();
    if (range.first + size > available)
      throw Error(
          "is cut off: {:.80} claims {:.0f} bytes at offset {:.0f}, and the data has {:.0f}", name,
          size, range.first, available);
    if (range.second - range.first != size)
      throw Error("{:.80}'s shape and offsets disagree", name);
    by_offset.emplace(range, &tensor);
  }
  // The format allows neither holes nor overlaps, so no file can claim more memory than its size.
  double position = 0;
  for (const auto& [range, tensor] : by_offset) {
    if (range.first != position) throw Error("its tensors overlap or leave gaps");
    tensor->bytes = data.part(static_cast<std::size_t>(range.first),
                              static_cast<std::size_t>(range.second - range.first));
    position = range.second;
  }
  if (position != available) throw Error("has bytes after its last tensor");
  return file;
} catch (const Json::exception& error) {
  throw Error("is not a safetensors file, or its header is damaged: {:.200}", error.what());
}

TensorFile read_safetensors(const std::filesystem::path& path) {
  try {
    TensorFile file = parse_safetensors(SharedBytes::of_file(path));
    file.source = path.string();
    return file;
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

std::map<std::string, std::string> read_metadata(const std::filesystem::path& path) try {
  SharedBytes bytes = SharedBytes::of_file(path);
  return read_header(bytes).at("__metadata__");
} catch (const std::exception&) {
  return {};
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  Json header = {{"__metadata__", file.metadata}};
  std::vector<const StoredTensor*> in_order;
  std::size_t position = 0;
  // Widest first, so that each tensor is aligned when mapped.
  for (const int width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : file.tensors) {
      if (item_bytes(tensor.dtype) != width) continue;
      header[name] = {{"dtype", tensor.dtype},
                      {"shape", tensor.shape},
                      {"data_offsets", {position, position + tensor.bytes.size()}}};
      position += tensor.bytes.size();
      in_order.push_back(&tensor);
    }
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();

  AtomicFile out(path);
  out.write(bytes_of<std::uint64_t>({&length, 1}));
  out.write(text);
  for (const StoredTensor* tensor : in_order) out.write(tensor->bytes);
  out.commit();
}

}  // namespace parsimony
