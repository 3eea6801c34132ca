#include "datasets/files/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <map>

#include "datasets/files/input.h"
#include "datasets/files/text_table.h"

namespace parsimony {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_npy_bytes = std::size_t{8} << 30;
constexpr double max_values = 1 << 30;

// The text of a value in the header, a Python dict, from after `open` up to `close`.
std::string_view field(std::string_view header, std::string_view key, char open,
                       std::string_view close) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = header.find(open, colon);
  if (start == std::string_view::npos) fail("its header has no {}", key);
  return header.substr(start + 1, header.find_first_of(close, start + 1) - start - 1);
}

struct Half {
  std::uint16_t bits;

  // Without a branch, so that a loop of these becomes vectors.
  operator float() const {
    const int magnitude = bits & 0x7FFF, is_subnormal = magnitude < 0x400 ? -1 : 0;
    const int normal = (magnitude << 13) + ((magnitude < 0x7C00 ? 112 : 224) << 23);
    const int subnormal = std::bit_cast<int>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>((normal & ~is_subnormal) | (subnormal & is_subnormal) |
                                (bits & 0x8000) << 16);
  }
};

template <class T, class To>
void decode_as(std::string_view items, To* values) {
  const char* const bytes = items.data();
  for (std::size_t i = 0; i < items.size() / sizeof(T); ++i) {
    T item;
    std::memcpy(&item, bytes + i * sizeof item, sizeof item);
    values[i] = static_cast<To>(item);
  }
}

template <class To>
const auto& npy_decoders() {
  static const std::map<std::string_view, void (*)(std::string_view, To*)> decoders = {
      {"f2", decode_as<Half>},          {"f4", decode_as<float>},
      {"f8", decode_as<double>},        {"i1", decode_as<std::int8_t>},
      {"i2", decode_as<std::int16_t>},  {"i4", decode_as<std::int32_t>},
      {"i8", decode_as<std::int64_t>},  {"u1", decode_as<std::uint8_t>},
      {"u2", decode_as<std::uint16_t>}, {"u4", decode_as<std::uint32_t>},
      {"u8", decode_as<std::uint64_t>}, {"b1", decode_as<std::uint8_t>}};
  return decoders;
}

}  // namespace

NpyFormat NpyFormat::of(std::string_view bytes) {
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

  const std::string_view type = field(header, "descr", '\'', "'");
  if (field(header, "descr", ':', "'").find('[') != std::string_view::npos)
    fail("holds records with named fields, not plain numbers");
  if (type.empty() || !npy_decoders<float>().contains(type.substr(1)))
    fail("holds '{:.20}', not plain numbers", type);

  std::vector<std::size_t> shape;
  double columns = 1;
  for (TableLine sizes(1, field(header, "shape", '(', ")")); !sizes.done();) {
    const double size = sizes.real();
    if (size < 1 || size != std::floor(size) || shape.size() == 64)
      fail("has an empty or impossible shape");
    if (!shape.empty()) columns *= size;
    if (std::max(size, columns) > max_values)
      fail("its header claims {:.0f} {}, and the limit is {:.0f}", std::max(size, columns),
           shape.empty() ? "rows" : "columns", max_values);
    shape.push_back(static_cast<std::size_t>(size));
  }
  if (shape.size() < 2)
    fail("has {} axes, and a matrix of rows has two; reshape(-1, 1) makes a column", shape.size());
  return {
      .type = std::string(type),
      .shape = shape,
      .fortran = field(header, "fortran_order", ':', ",}").find("True") != std::string_view::npos,
      .header_bytes = bytes.size() - in.rest().size(),
      .rows = static_cast<int>(shape[0]),
      .columns = static_cast<int>(columns)};
}

std::size_t NpyFormat::place_of_column(std::size_t column) const {
  std::size_t place = 0;
  for (std::size_t axis = shape.size(); --axis > 0; column /= shape[axis])
    place = place * shape[axis] + column % shape[axis];
  return place;
}

template <class To>
void NpyFormat::decode(std::string_view items, To* values) const {
  const auto decoder = npy_decoders<To>().at(std::string_view(type).substr(1));
  if (type[0] != '>') return decoder(items, values);
  decoder(std::string(items.rbegin(), items.rend()), values);
  std::reverse(values, values + items.size() / item_bytes());
}

template void NpyFormat::decode(std::string_view, float*) const;
template void NpyFormat::decode(std::string_view, double*) const;

FeatureMatrix parse_npy(std::string_view bytes) {
  const NpyFormat format = NpyFormat::of(bytes);
  const std::size_t rows = format.rows, columns = format.columns;
  if (static_cast<double>(rows * columns) > max_values)
    fail("its header claims at least {} values, and the limit is {:.0f}", rows * columns,
         max_values);
  const std::string_view data = Cursor(bytes.substr(format.header_bytes)).take(format.data_bytes());

  FeatureMatrix matrix{format.rows, format.columns, std::vector<float>(rows * columns)};
  std::vector<double> line(format.fortran ? rows : columns);
  const std::size_t line_bytes = line.size() * format.item_bytes();
  for (std::size_t i = 0; i < (format.fortran ? columns : rows); ++i) {
    format.decode(
        data.substr((format.fortran ? format.place_of_column(i) : i) * line_bytes, line_bytes),
        line.data());
    for (std::size_t j = 0; j < line.size(); ++j) {
      const std::size_t at = format.fortran ? j * columns + i : i * columns + j;
      if (!(std::abs(line[j]) <= FLT_MAX))
        fail("row {} holds {}, which is not a finite float32", at / columns + 1, line[j]);
      matrix.values[at] = static_cast<float>(line[j]);
    }
  }
  return matrix;
}

FeatureMatrix read_npy(const std::filesystem::path& path) {
  return parse_file(path, max_npy_bytes, parse_npy);
}

std::string npy_header(const std::vector<std::int64_t>& shape, std::string_view type) {
  constexpr char dict_bytes = 118;  // so that the values start at a multiple of 64
  const std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  return std::string(magic) + std::string{1, 0, dict_bytes, 0} +
         fmt::format("{:<{}}\n", dict, dict_bytes - 1);
}

}  // namespace parsimony
