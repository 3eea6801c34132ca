#include "datasets/files/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <map>

#include "datasets/files/input.h"
#include "datasets/files/text_table.h"

namespace parsimony {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 65536, max_npy_bytes = std::size_t{8} << 30;
constexpr double max_values = 1 << 30;

// The text of a value in the header, a Python dict, from after `open` up to `close`.
std::string_view field(std::string_view header, std::string_view key, char open,
                       std::string_view close) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = header.find(open, colon);
  if (start == std::string_view::npos) fail("its header has no {}", key);
  return header.substr(start + 1, header.find_first_of(close, start + 1) - start - 1);
}

template <class T>
double decode(const char* bytes) {
  return static_cast<double>(Cursor({bytes, sizeof(T)}).little_endian<T>());
}

double decode_half(const char* bytes) {
  const auto bits = Cursor({bytes, 2}).little_endian<std::uint16_t>();
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double magnitude =
      exponent == 31 ? INFINITY
                     : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 == 1 ? -magnitude : magnitude;
}

}  // namespace

FeatureMatrix parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(magic))
    fail(fmt::runtime(bytes.starts_with("PK")
                          ? "is a zip archive (.npz or .pt); save one array with numpy.save"
                          : "is not a .npy file"));
  Cursor in(bytes.substr(magic.size()));
  const std::size_t length =
      in.take(2)[0] == 1 ? in.little_endian<std::uint16_t>() : in.little_endian<std::uint32_t>();
  if (length > max_header_bytes)
    fail("its header has {} bytes, and the limit is {}", length, max_header_bytes);
  const std::string_view header = in.take(length);

  static const std::map<std::string_view, double (*)(const char*)> decoders = {
      {"f2", decode_half},           {"f4", decode<float>},        {"f8", decode<double>},
      {"i1", decode<std::int8_t>},   {"i2", decode<std::int16_t>}, {"i4", decode<std::int32_t>},
      {"i8", decode<std::int64_t>},  {"u1", decode<std::uint8_t>}, {"u2", decode<std::uint16_t>},
      {"u4", decode<std::uint32_t>}, {"u8", decode<std::uint64_t>}};
  const std::string_view type = field(header, "descr", '\'', "'");
  const auto decoder = type.empty() ? decoders.end() : decoders.find(type.substr(1));
  if (decoder == decoders.end()) fail("holds '{:.20}', not plain numbers", type);
  const std::size_t item_bytes = type[2] - '0';

  std::vector<std::size_t> shape;
  double count = 1;
  for (TableLine sizes(1, field(header, "shape", '(', ")")); !sizes.done();) {
    const double size = sizes.real();
    count *= size;
    if (size < 1 || size != std::floor(size) || shape.size() == 64)
      fail("has an empty or impossible shape");
    if (count > max_values)
      fail("its header claims at least {:.0f} values, and the limit is {:.0f}", count, max_values);
    shape.push_back(static_cast<std::size_t>(size));
  }
  if (shape.size() < 2)
    fail("has {} axes, and a matrix with one row per image has two", shape.size());
  const std::string_view data = in.take(static_cast<std::size_t>(count) * item_bytes);

  const bool fortran =
      field(header, "fortran_order", ':', ",}").find("True") != std::string_view::npos;
  FeatureMatrix matrix{static_cast<int>(shape[0]), static_cast<int>(count / shape[0]),
                       std::vector<float>(data.size() / item_bytes)};
  for (std::size_t i = 0; i < matrix.values.size(); ++i) {
    std::size_t at = fortran ? 0 : i;
    for (std::size_t rest = i, axis = shape.size(); fortran && axis-- > 0; rest /= shape[axis])
      at = at * shape[axis] + rest % shape[axis];
    std::array<char, 8> item{};
    data.copy(item.data(), item_bytes, at * item_bytes);
    if (type[0] == '>') std::reverse(item.begin(), item.begin() + item_bytes);
    const double value = decoder->second(item.data());
    if (!(std::abs(value) <= FLT_MAX))
      fail("row {} holds {}, which is not a finite float32", i / matrix.columns + 1, value);
    matrix.values[i] = static_cast<float>(value);
  }
  return matrix;
}

FeatureMatrix read_npy(const std::filesystem::path& path) {
  return parse_file(path, max_npy_bytes, parse_npy);
}

std::string npy_header(std::int64_t rows, std::int64_t columns) {
  constexpr char dict_bytes = 118;  // so that the values start at a multiple of 64
  const std::string dict =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return std::string(magic) + std::string{1, 0, dict_bytes, 0} +
         fmt::format("{:<{}}\n", dict, dict_bytes - 1);
}

}  // namespace parsimony
