// Text tables as people save them: any line ending, blank lines, and fields
// parted by spaces, tabs, commas or semicolons.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace parsimony {

inline constexpr std::size_t max_table_bytes = 64 << 20;

// A line that is not blank, from which fields are taken left to right. Errors give its number.
class TableLine {
 public:
  TableLine(int number, std::string_view text);

  int number() const { return number_; }
  bool done() const { return rest_.empty(); }
  std::string_view word();
  double real();
  int integer(int least, int most, std::string_view what);
  // The rest of the line: a name, which may hold separators.
  std::string name();
  void expect_end() const;

 private:
  int number_;
  std::string_view rest_;
};

// The lines point into `text`.
std::vector<TableLine> table_lines(std::string_view text);

}  // namespace parsimony
