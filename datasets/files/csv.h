// CSV as spreadsheets save it, through libcsv.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace parsimony {

struct CsvRow {
  int line;  // where it starts
  std::vector<std::string> cells;
};

// Through decode_text. Its errors leave the name to naming().
std::string read_table_text(const std::filesystem::path& path, const std::string& encoding = {});

enum class Spaces { trimmed, kept };  // round a cell that has no quotes

// Without the blank rows. A quote that never closes throws.
std::vector<CsvRow> csv_rows(std::string_view text, char separator,
                             Spaces spaces = Spaces::trimmed);

// A spreadsheet would run a cell that starts like a formula, so such a one gets an apostrophe.
std::string with_formula_guard(const std::string& cell);
std::string without_formula_guard(const std::string& cell);

}  // namespace parsimony
