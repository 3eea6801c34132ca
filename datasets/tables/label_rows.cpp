#include "datasets/tables/label_rows.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

using Column = std::optional<std::size_t>;
using NamesAFile = std::function<bool(const std::string&)>;

std::string cell_at(const CsvRow& row, Column i) {
  return i && *i < row.cells.size() ? row.cells[*i] : "";
}

std::string plain_heading(const std::string& cell) {
  std::string heading = folded(cell);
  std::erase_if(heading, [](char c) { return c == '_' || c == '-' || c == '"'; });
  return heading;
}

// The first of `names` that the row has, or nothing.
Column column_called(const CsvRow& row, std::initializer_list<const char*> names) {
  for (const std::string name : names) {
    if (std::ranges::count(row.cells, name, plain_heading) > 1)
      fail("line {}: two columns are called '{}'", row.line, name);
    if (const auto found = std::ranges::find(row.cells, name, plain_heading);
        found != row.cells.end())
      return found - row.cells.begin();
  }
  return std::nullopt;
}

Column path_column(const CsvRow& row) {
  return column_called(row, {"path", "filepath", "imagepath", "filename", "file", "image",
                             "imagename", "imageid", "id"});
}

Column label_column(const CsvRow& row) {
  return column_called(row,
                       {"label", "labels", "class", "classname", "category", "choice", "group"});
}

struct Heading {
  char separator;
  CsvRow row;  // at line 0 and without text, if the table has none
  std::size_t path;
  Column label;
};

// A title may stand above it, so each of the first lines is tried with each separator. Without the
// usual names, it is the row above the first one that names a file.
Heading find_heading(std::string_view text, const NamesAFile& names_a_file) {
  constexpr std::size_t first_bytes = 1 << 14;
  const std::string_view start = text.substr(0, first_bytes);
  std::optional<Heading> named, guessed;
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<CsvRow> rows = csv_rows(start, separator, Spaces::kept);
    for (std::size_t i = 0; i < rows.size() && !named; ++i) {
      const Column path = path_column(rows[i]);
      if (path && label_column(rows[i])) named = {separator, rows[i], *path, label_column(rows[i])};
    }
    std::vector<int> files;
    for (const CsvRow& row : rows) {
      files.resize(std::max(files.size(), row.cells.size()));
      for (std::size_t j = 0; j < row.cells.size() && row.cells.size() > 1; ++j)
        files[j] += names_a_file(row.cells[j]) ? 1 : 0;
    }
    if (files.empty() || std::ranges::max(files) == 0) continue;
    const std::size_t path = std::ranges::max_element(files) - files.begin();
    if (named && named->separator == separator && files[named->path] == 0 && path != named->label)
      named->path = path;
    if (guessed) continue;
    const CsvRow& first = *std::ranges::find_if(rows, [&](const CsvRow& row) {
      return row.cells.size() > std::max<std::size_t>(path, 1) && !row.cells[path].empty();
    });
    // A first row that has a suffix is no heading, even if its file is missing.
    const bool is_heading =
        !names_a_file(first.cells[path]) && first.cells[path].find('.') == std::string::npos;
    guessed = {
        separator,
        is_heading ? first : CsvRow{first.line - 1, std::vector<std::string>(first.cells.size())},
        path,
        {}};
    if (is_heading && label_column(first) != path) guessed->label = label_column(first);
  }
  if (!named && !guessed)
    fail(
        "needs a first row that calls one column 'path' and one 'label', and no column names any "
        "of the images");
  return named ? *named : *guessed;
}

// Hugging Face's metadata.jsonl, as CSV with the same numbers of lines but for the heading's.
std::string csv_of_json_lines(const std::string& text) {
  std::vector<nlohmann::json> objects;
  std::map<std::string, int> keys;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const bool is_blank = line.find_first_not_of(" \r") == std::string::npos;
    objects.push_back(is_blank ? nlohmann::json::object()
                               : nlohmann::json::parse(line, nullptr, false));
    if (!objects.back().is_object()) fail("line {}: is not a JSON object", objects.size());
    for (const auto& entry : objects.back().items()) {
      if (entry.value().is_primitive()) ++keys[entry.key()];
    }
  }
  const auto quoted = [](const nlohmann::json& value) {
    std::string cell;
    for (const char c : value.is_string() ? value.get<std::string>()
                        : value.is_null() ? ""
                                          : value.dump())
      cell.append(c == '"' ? 2 : 1, c == '\n' || c == '\r' ? ' ' : c);
    return '"' + cell + "\",";
  };
  std::string csv;
  for (const auto& [key, count] : keys) csv += quoted(key);
  for (const nlohmann::json& object : objects) {
    csv.back() = '\n';
    for (const auto& [key, count] : keys) csv += quoted(object.value(key, nlohmann::json()));
  }
  csv.back() = '\n';
  return csv;
}

class LabelColumns {
 public:
  LabelColumns(const Heading& heading, std::vector<std::string> names,
               const std::vector<CsvRow>& rows)
      : heading_(heading),
        names_(std::move(names)),
        fingerprint_(column_called(heading.row, {"fingerprint"})) {
    if (heading.label) return;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const bool is_empty =
          std::ranges::all_of(rows, [&](const CsvRow& row) { return cell_at(row, i).empty(); });
      const std::string name = plain_heading(names_[i]);
      const bool is_index = name.starts_with("unnamed:") || name == "id" || name == "index" ||
                            (i == 0 && name.empty() && names_.size() > 2);
      if (i != heading.path && i != fingerprint_ && !is_index && !(is_empty && name.empty()))
        candidates_.push_back(i);
    }
    const auto is_one_hot = [&](const CsvRow& row) {
      return std::ranges::all_of(candidates_,
                                 [&](std::size_t i) { return switch_in(row, i).has_value(); });
    };
    if (candidates_.size() == 1) heading_.label = candidates_[0];
    if (candidates_.empty() || (!heading_.label && (names_[candidates_[0]].empty() ||
                                                    !std::ranges::all_of(rows, is_one_hot))))
      fail("it is unclear which of its columns ({}) has the labels; call that one 'label'",
           fmt::join(names_, ", "));
  }

  bool is_one_hot() const { return !heading_.label; }
  Column label() const { return heading_.label; }

  std::vector<std::string> others_in(const CsvRow& row) const {
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (i != heading_.path && i != heading_.label && i != fingerprint_)
        cells.push_back(cell_at(row, i));
    }
    return cells;
  }

  LabelRow read(const CsvRow& row) const {
    return {row.line,
            without_formula_guard(cell_at(row, heading_.path)),
            label_in(row),
            cell_at(row, fingerprint_),
            "",
            others_in(row)};
  }

 private:
  static std::optional<bool> switch_in(const CsvRow& row, std::size_t i) {
    const std::string cell = folded(cell_at(row, i));
    if (cell == "1" || cell == "1.0" || cell == "true") return true;
    return cell.empty() || cell == "0" || cell == "0.0" || cell == "false" ? std::optional(false)
                                                                           : std::nullopt;
  }

  std::string label_in(const CsvRow& row) const {
    if (heading_.label) {
      const std::string cell = cell_at(row, heading_.label);
      if (cell.starts_with("{\"choices\""))
        fail("line {}: has several choices, and an image can have one class", row.line);
      return without_formula_guard(cell);
    }
    std::vector<std::string> classes;
    for (const std::size_t i : candidates_) {
      if (switch_in(row, i) == true && folded(names_[i]) != "unlabeled")
        classes.push_back(names_[i]);
    }
    if (classes.size() > 1)
      fail("line {}: has a 1 under both '{}' and '{}', and an image can have one class", row.line,
           classes[0], classes[1]);
    return classes.empty() ? "" : classes[0];
  }

  Heading heading_;
  std::vector<std::string> names_;
  Column fingerprint_;
  std::vector<std::size_t> candidates_;  // for the labels, where no heading names them
};

LabelRows label_rows(const std::string& text, const NamesAFile& names_a_file) {
  const Heading heading = find_heading(text, names_a_file);
  std::vector<CsvRow> rows = csv_rows(text, heading.separator);
  const auto first = std::ranges::find(rows, heading.row.line, &CsvRow::line);
  const bool has_heading = first != rows.end() && !heading.row.cells[heading.path].empty();
  const CsvRow names = has_heading ? *first : heading.row;
  std::erase_if(rows, [&](const CsvRow& row) {
    return row.line <= heading.row.line || row.cells == names.cells;
  });
  for (const CsvRow& row : rows) {
    if (row.cells.size() > names.cells.size() &&
        !std::all_of(row.cells.begin() + std::ssize(names.cells), row.cells.end(),
                     std::mem_fn(&std::string::empty)))
      fail("line {}: has {} cells under {} headings; put a cell with '{}' in quotes", row.line,
           row.cells.size(), names.cells.size(), heading.separator);
  }
  const LabelColumns columns(heading, names.cells, rows);
  std::map<int, std::string> padded;
  for (const CsvRow& row : csv_rows(text, heading.separator, Spaces::kept))
    padded[row.line] = cell_at(row, columns.label());
  LabelRows table{{}, columns.others_in(names), heading.label || columns.is_one_hot()};
  for (const CsvRow& row : rows)
    table.rows.emplace_back(columns.read(row)).padded_label = padded[row.line];
  return table;
}

void restore_fingerprints(std::vector<LabelRow>& rows, const std::filesystem::path& list) {
  std::map<std::string, std::string> by_path;
  for (const CsvRow& row : csv_rows(read_table_text(list), ','))
    by_path[cell_at(row, 0)] = cell_at(row, 1);
  for (LabelRow& row : rows) {
    if (row.fingerprint.empty()) row.fingerprint = by_path[row.path];
  }
}

}  // namespace

LabelRows read_label_rows(const std::filesystem::path& table, const std::string& encoding,
                          const NamesAFile& names_a_file) {
  const std::string text = read_table_text(table, encoding);
  if (table.extension() == ".json") fail("is JSON; export it as CSV");
  const bool is_json = table.extension() == ".jsonl" && text.find(':') != std::string::npos;
  LabelRows found = label_rows(is_json ? csv_of_json_lines(text) : text, names_a_file);
  for (LabelRow& row : found.rows) row.line -= is_json ? 1 : 0;
  if (const auto list = table.parent_path() / fingerprints_file;
      table.filename() == "ask.csv" && exists(list))
    restore_fingerprints(found.rows, list);
  return found;
}

}  // namespace parsimony
