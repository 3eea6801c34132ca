// The rows of a .npy file of any size, as float32, a few at a time.
//
// float32 has 24 bits, and its squares overflow early. So a wider type's column that lies far from
// zero is shifted there, and values that are all huge or all tiny are scaled by a power of two.
#pragma once

#include <memory>
#include <span>

#include "datasets/files/npy.h"

namespace parsimony {

class RowFile {
 public:
  explicit RowFile(std::filesystem::path path);
  RowFile(const RowFile&) = delete;
  RowFile& operator=(const RowFile&) = delete;

  int rows() const { return format_.rows; }
  int columns() const { return format_.columns; }
  // Whether float32 cannot hold every value of the file's type.
  bool is_wide() const { return format_.item_bytes() >= 4 && format_.type.substr(1) != "f4"; }

  // A row as it is read is (the file's - shifts) * scale.
  const std::vector<double>& shifts() const { return shifts_; }
  double scale() const { return scale_; }
  // For centres, which must be read as the rows are.
  void convert_like(const RowFile& other) { shifts_ = other.shifts_, scale_ = other.scale_; }

  // Any thread may call these. They throw if the file has changed since it was opened.
  void read(int first, int count, float* to) const;
  void read(std::span<const int> ascending, float* to) const;
  // The same rows with no copy, where the system caches them. Null unless they need no conversion.
  std::shared_ptr<const float> map(int first, int count) const;

  // Throws, naming the first of these rows that is not finite.
  void check(int first, int count, const float* values) const;

 private:
  bool keeps_values() const;
  void read_bytes(std::size_t first_item, std::size_t items, void* to) const;
  std::vector<double> read_values(std::size_t first, std::size_t count) const;
  void choose_conversion();
  std::pair<std::size_t, std::int64_t> size_and_time() const;
  void refuse_change() const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::pair<std::size_t, std::int64_t> as_opened_;
  NpyFormat format_;
  std::vector<double> shifts_;
  double scale_ = 1;
};

}  // namespace parsimony
