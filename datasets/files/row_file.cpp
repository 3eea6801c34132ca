#include "datasets/files/row_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "datasets/files/input.h"
#include "datasets/files/median.h"

namespace parsimony {
namespace {

using Sample = std::vector<std::vector<double>>;

// What float32 does to the distances from a sample's rows to their nearest, in all but a tenth.
double distortion_of(const Sample& sample, const std::vector<double>& shifts) {
  const auto rounded = [](double value) {
    int exponent = 0;
    const double fraction = static_cast<float>(std::frexp(value, &exponent));
    return std::ldexp(fraction, exponent);
  };
  std::vector<double> errors;
  for (const std::vector<double>& row : sample) {
    const std::vector<double>* nearest = nullptr;
    double least = INFINITY, error = 0;
    for (const std::vector<double>& other : sample) {
      double distance = 0;
      for (std::size_t d = 0; d < row.size(); ++d)
        distance = std::max(distance, std::abs(row[d] - other[d]));
      if (distance > 0 && distance < least) least = distance, nearest = &other;
    }
    for (std::size_t d = 0; nearest && d < row.size(); ++d) {
      const double a = row[d] - shifts[d], b = (*nearest)[d] - shifts[d];
      error = std::max(error, std::abs(rounded(a) - rounded(b) - (row[d] - (*nearest)[d])));
    }
    errors.push_back(error / least);
  }
  std::ranges::sort(errors);
  return errors[errors.size() * 9 / 10];
}

// The median of each column whose values mostly lie close to it, and otherwise 0.
std::vector<double> far_medians(const Sample& sample) {
  std::vector<double> medians(sample[0].size()), column(sample.size());
  for (std::size_t d = 0; d < medians.size(); ++d) {
    for (std::size_t i = 0; i < sample.size(); ++i) column[i] = sample[i][d];
    const double middle = median(column);
    const auto is_near = [&](double value) {
      return 256 * std::abs(value - middle) < std::abs(middle);
    };
    if (2 * std::ranges::count_if(column, is_near) > std::ssize(column)) medians[d] = middle;
  }
  return medians;
}

std::FILE* open_rows(const std::filesystem::path& path) {
  if (exists(path) && !is_regular_file(path))
    fail("{}: is a folder or a pipe, and the rows must be a file", path.string());
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (!file) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  return file;
}

}  // namespace

RowFile::RowFile(std::filesystem::path path)
    : path_(std::move(path)), file_(open_rows(path_), std::fclose), as_opened_(size_and_time()) {
  std::string start(NpyFormat::max_header_bytes + 16, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), file_.get()));
  format_ = naming(path_, [&] { return NpyFormat::of(start); });
  const std::size_t held = as_opened_.first - format_.header_bytes, whole = format_.data_bytes();
  if (held < whole) {
    fail("{}: is cut off: {} rows of {} take {} bytes, and it has {}", path_.string(), rows(),
         columns(), whole, held);
  }
  if (held > whole) {
    fail(
        "{}: has {} bytes after its {} rows, as when numpy.save writes twice to one file; join the "
        "arrays and save them once",
        path_.string(), held - whole, rows());
  }
  choose_conversion();
}

std::pair<std::size_t, std::int64_t> RowFile::size_and_time() const {
  struct stat status {};
  fstat(fileno(file_.get()), &status);
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

void RowFile::refuse_change() const {
  if (size_and_time() != as_opened_) fail("{} changed while it was being read", path_.string());
}

bool RowFile::keeps_values() const {
  return scale_ == 1 && std::ranges::count(shifts_, 0) == columns();
}

void RowFile::read_bytes(std::size_t first_item, std::size_t items, void* to) const {
  const std::size_t start = format_.header_bytes + first_item * format_.item_bytes();
  for (std::size_t done = 0, size = items * format_.item_bytes(); done < size;) {
    const ssize_t got = pread(fileno(file_.get()), static_cast<char*>(to) + done, size - done,
                              static_cast<off_t>(start + done));
    if (got <= 0)
      fail("cannot read {}: {}", path_.string(), got < 0 ? std::strerror(errno) : "it has shrunk");
    done += got;
  }
}

// In the file's order: by rows, or by columns.
std::vector<double> RowFile::read_values(std::size_t first, std::size_t count) const {
  const std::size_t dim = columns();
  std::string bytes(count * dim * format_.item_bytes(), '\0');
  if (!format_.fortran) read_bytes(first * dim, count * dim, bytes.data());
  for (std::size_t d = 0; format_.fortran && d < dim; ++d)
    read_bytes(format_.place_of_column(d) * rows() + first, count,
               &bytes[d * count * format_.item_bytes()]);
  std::vector<double> values(count * dim);
  format_.decode(bytes, values.data());
  return values;
}

void RowFile::choose_conversion() {
  Sample sample(std::clamp(65536 / columns(), 3, 63));
  for (std::size_t i = 0; i < sample.size(); ++i) {
    sample[i] = read_values(i * rows() / sample.size(), 1);
    for (double& value : sample[i]) value = std::isfinite(value) ? value : 0;
  }
  shifts_.resize(columns());
  if (is_wide()) {
    const std::vector<double> medians = far_medians(sample);
    const double as_they_are = distortion_of(sample, shifts_),
                 shifted = distortion_of(sample, medians);
    if (shifted <= std::max(as_they_are, 1e-6)) shifts_ = medians;
    if (std::min(shifted, as_they_are) > 0.01) {
      fail(
          "{}: float32 cannot tell its rows apart, since a column has tight groups of values that "
          "are very far apart. "
          "Replace any values that stand for missing ones, or save the rows as float32 to accept "
          "that rounding",
          path_.string());
    }
  }
  std::vector<double> magnitudes;
  for (const std::vector<double>& row : sample) {
    for (std::size_t d = 0; d < row.size(); ++d) {
      if (row[d] != shifts_[d]) magnitudes.push_back(std::abs(row[d] - shifts_[d]));
    }
  }
  // A few large values must not overflow for the sake of many that are nearly zero.
  const double usual = median(magnitudes), largest = usual > 0 ? std::ranges::max(magnitudes) : 1;
  if (usual > 0x1p30) scale_ = std::ldexp(1, -std::ilogb(usual));
  if (largest < 0x1p-30) scale_ = std::ldexp(1, std::min(-std::ilogb(largest), 1000));
}

void RowFile::read(int first, int count, float* to) const {
  const std::size_t dim = columns();
  const int at_once = std::max((format_.fortran ? 1 << 18 : 1 << 15) / columns(), 1);
  const bool only_decoded = keeps_values() && !format_.fortran;
  std::string bytes(only_decoded ? std::min(at_once, count) * dim * format_.item_bytes() : 0, '\0');
  for (int at = 0; at < count; at += at_once, to += at_once * dim) {
    const std::size_t some = std::min(at_once, count - at);
    if (only_decoded) {
      read_bytes((first + at) * dim, some * dim, bytes.data());
      format_.decode({bytes.data(), some * dim * format_.item_bytes()}, to);
      continue;
    }
    const std::vector<double> values = read_values(first + at, some);
    const std::size_t row_step = format_.fortran ? 1 : dim, step = format_.fortran ? some : 1;
    for (std::size_t i = 0; i < some; ++i) {
      for (std::size_t d = 0; d < dim; ++d)
        to[i * dim + d] =
            static_cast<float>((values[i * row_step + d * step] - shifts_[d]) * scale_);
    }
  }
  refuse_change();
}

// In Fortran's order a row lies all over the file, so near ones are read together.
void RowFile::read(std::span<const int> ascending, float* to) const {
  const std::size_t dim = columns();
  const int window = std::max((format_.fortran ? 1 << 18 : 1 << 11) / columns(), 1);
  std::vector<float> near(window * dim);
  for (auto next = ascending.begin(); next != ascending.end();) {
    const int first = *next;
    const auto end = std::lower_bound(next, ascending.end(), first + window);
    read(first, end[-1] + 1 - first, near.data());
    for (; next != end; ++next) to = std::copy_n(&near[(*next - first) * dim], dim, to);
  }
}

std::shared_ptr<const float> RowFile::map(int first, int count) const {
  refuse_change();
  if (format_.type != "<f4" || format_.fortran || !keeps_values() ||
      format_.header_bytes % sizeof(float) != 0)
    return {};
  const std::size_t row_bytes = columns() * sizeof(float);
  const std::size_t start = format_.header_bytes + first * row_bytes;
  const std::size_t skipped = start % sysconf(_SC_PAGESIZE), size = skipped + count * row_bytes;
  void* const pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(file_.get()),
                           static_cast<off_t>(start - skipped));
  if (pages == MAP_FAILED) return {};
  return {static_cast<const float*>(pages) + skipped / sizeof(float),
          [=](const float*) { munmap(pages, size); }};
}

void RowFile::check(int first, int count, const float* values) const {
  const std::size_t dim = columns(), size = count * dim;
  float zero = 0;
#pragma omp simd reduction(+ : zero)
  for (std::size_t i = 0; i < size; ++i) zero += 0 * values[i];
  if (zero == 0) return;
  const std::size_t at =
      std::find_if(values, values + size, [](float value) { return !std::isfinite(value); }) -
      values;
  const std::size_t row = first + at / dim;
  const double value = read_values(row, 1)[at % dim];
  fail("{}: row {}, column {} (counting from 0) holds {}", path_.string(), row, at % dim,
       std::isnan(value) ? "NaN"
       : std::isinf(value)
           ? "infinity"
           : fmt::format("{}, which is too large for float32 beside the other values", value));
}

}  // namespace parsimony
