#include "datasets/files/csv.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "datasets/files/input.h"
#include "datasets/files/text_table.h"

namespace parsimony {
namespace {

struct RowCollector {
  std::vector<CsvRow> rows = {};
  CsvRow row{1, {}};
  int line = 1;

  static void end_cell(void* text, std::size_t size, void* self) {
    static_cast<RowCollector*>(self)->row.cells.emplace_back(
        std::string_view(static_cast<char*>(text), size));
  }
  static void end_row(int, void* self) {
    auto& [rows, row, line] = *static_cast<RowCollector*>(self);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
    row = {line + 1, {}};
  }
};

bool starts_like_a_formula(const std::string& cell) {
  const std::size_t first = cell.find_first_not_of('\'');
  return first != std::string::npos && cell.find_first_of("=+-@\t\r") == first;
}

}  // namespace

std::string read_table_text(const std::filesystem::path& path, const std::string& encoding) {
  const std::string bytes = read_whole(path, max_table_bytes);
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    fail("is a workbook; save it as CSV");
  return decode_text(bytes, encoding);
}

std::vector<CsvRow> csv_rows(std::string_view text, char separator, Spaces spaces) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  if (spaces == Spaces::kept)
    csv_set_space_func(&parser, [](unsigned char) { return 0; });
  else if (separator == '\t')
    csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  RowCollector collector;
  // Line by line, to know their numbers.
  for (; !text.empty(); ++collector.line) {
    std::size_t size = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (text.substr(size - 1).starts_with("\r\n")) ++size;
    csv_parse(&parser, text.data(), size, RowCollector::end_cell, RowCollector::end_row,
              &collector);
    text.remove_prefix(size);
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, RowCollector::end_cell, RowCollector::end_row, &collector) != 0 &&
      spaces == Spaces::trimmed)
    fail("line {}: a quote is never closed", collector.row.line);
  return std::move(collector.rows);
}

std::string with_formula_guard(const std::string& cell) {
  return starts_like_a_formula(cell) ? "'" + cell : cell;
}

std::string without_formula_guard(const std::string& cell) {
  return cell.starts_with('\'') && starts_like_a_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace parsimony
