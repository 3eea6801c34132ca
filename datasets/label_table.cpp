#include "datasets/label_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/image_index.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

struct LabelRow {
  int line;
  std::string path, label, padded_label;
};

// The first of `names` that the row has, or nothing.
std::optional<std::size_t> column_called(const CsvRow& row,
                                         std::initializer_list<const char*> names) {
  for (const std::string name : names) {
    const auto is_it = [&](const std::string& cell) {
      std::string heading = folded(cell);
      std::erase_if(heading, [](char c) { return c == '_' || c == '-'; });
      return heading == name;
    };
    if (std::ranges::count_if(row.cells, is_it) > 1)
      fail("line {}: two columns are called '{}'", row.line, name);
    if (const auto found = std::ranges::find_if(row.cells, is_it); found != row.cells.end())
      return found - row.cells.begin();
  }
  return std::nullopt;
}

struct Heading {
  char separator;
  CsvRow row;
  std::size_t path, label;
};

// A title may stand above it, so each of the first lines is tried with each separator.
Heading find_heading(std::string_view text) {
  constexpr std::size_t first_bytes = 1 << 14;
  for (const char separator : {',', ';', '\t', '|'}) {
    for (const CsvRow& row : csv_rows(text.substr(0, first_bytes), separator, Spaces::kept)) {
      CsvRow bare = row;
      for (std::string& cell : bare.cells) std::erase(cell, '"');
      const auto path = column_called(bare, {"path", "filepath", "imagepath", "filename", "file",
                                             "image", "imagename", "imageid", "id"});
      const auto label =
          path ? column_called(bare, {"label", "labels", "class", "classname", "category"})
               : std::nullopt;
      if (label) return {separator, row, *path, *label};
    }
  }
  fail("needs a first row that calls one column 'path' and one 'label'");
}

std::vector<LabelRow> label_rows(const std::string& text) {
  const Heading heading = find_heading(text);
  const auto cell = [](const CsvRow& row, std::size_t i) {
    return i < row.cells.size() ? row.cells[i] : "";
  };
  std::map<int, std::string> padded;
  for (const CsvRow& row : csv_rows(text, heading.separator, Spaces::kept))
    padded[row.line] = cell(row, heading.label);
  std::vector<LabelRow> rows;
  std::vector<std::string> names;
  for (const CsvRow& row : csv_rows(text, heading.separator)) {
    if (row.line == heading.row.line) names = row.cells;
    if (row.line < heading.row.line || row.cells == names) continue;
    if (row.cells.size() > names.size() &&
        !std::all_of(row.cells.begin() + std::ssize(names), row.cells.end(),
                     std::mem_fn(&std::string::empty)))
      fail("line {}: has {} cells under {} headings; put a cell with '{}' in quotes", row.line,
           row.cells.size(), names.size(), heading.separator);
    rows.push_back({row.line, without_formula_guard(cell(row, heading.path)),
                    without_formula_guard(cell(row, heading.label)), padded[row.line]});
  }
  return rows;
}

class TableLayout {
 public:
  TableLayout(const fs::path& folder, const fs::path& table, const std::vector<std::string>& known,
              TableKind kind)
      : whole_(kind == TableKind::whole),
        tree_(FolderTree::scan(folder)),
        images_(tree_.all_images()),
        known_(known),
        index_(images_, {folder, absolute(table).parent_path(), "."}) {}

  FolderLayout read(const std::vector<LabelRow>& rows) {
    constexpr std::size_t most_problems = 10;
    std::vector<std::string> problems;
    for (auto row = rows.begin(); row != rows.end() && problems.size() <= most_problems; ++row) {
      try {
        add(*row);
      } catch (const std::runtime_error& error) {
        problems.push_back(problems.size() < most_problems
                               ? fmt::format("line {}: {}", row->line, error.what())
                               : "and more");
      }
    }
    if (!problems.empty()) fail("{}", fmt::join(problems, "; "));
    if (whole_ && labelled_.empty()) fail("has no labels");
    if (first_rows_.size() > max_classes)
      fail("has more than the limit of {} classes", max_classes);
    divide();
    if (whole_) describe();
    return std::move(layout_);
  }

 private:
  void add(const LabelRow& row) {
    if (!whole_ && folded(row.label).empty()) return;
    if (row.path.empty()) fail("it has no path");
    const fs::path file = index_.find(row.path);
    if (folded(row.label).empty()) return;
    check_spelling(row, file);
    const LabelRow& first = *labelled_.try_emplace(file, &row).first->second;
    if (composed(first.label) != composed(row.label))
      fail("{} has two labels: '{}' here, and '{}' on line {}", row.path, row.label, first.label,
           first.line);
  }

  void check_spelling(const LabelRow& row, const fs::path& file) {
    const auto [entry, is_new] = first_rows_.try_emplace(composed(row.label), &row);
    const LabelRow& same = *entry->second;
    if (same.padded_label.ends_with(' ') != row.padded_label.ends_with(' ') ||
        same.padded_label.starts_with(' ') != row.padded_label.starts_with(' ')) {
      if (!std::exchange(noted_padding_, true))
        layout_.notes.push_back(
            fmt::format("warning: '{}' on line {} and '{}' on line {} differ only in spaces, and "
                        "are taken as one label",
                        row.padded_label, row.line, same.padded_label, same.line));
    }
    if (!is_new) return;
    // A class of the run, or the name of the image's own folder, is no slip of the hand.
    const bool deliberate = find_name(known_, row.label) < known_.size() ||
                            std::ranges::any_of(file.parent_path(), [&](const fs::path& part) {
                              return composed(part) == composed(row.label);
                            });
    if (!deliberate && row.label.find_first_of("\r\n") != std::string::npos)
      fail("its label runs over several lines; is a quote missing?");
    const auto [similar, both_deliberate] =
        spellings_.try_emplace(folded(row.label), &row, deliberate).first->second;
    if (similar != &row && !(deliberate && both_deliberate))
      fail("the label '{}' differs only in case or spaces from '{}' on line {}", row.label,
           similar->label, similar->line);
  }

  Role split_of(const fs::path& file, const std::string& label) const {
    for (const fs::path& part : file.parent_path().lexically_relative(tree_.path)) {
      if (composed(part) == composed(label)) continue;
      const auto [entry, is_new] = roles_.try_emplace(part);
      if (is_new) entry->second = role_named(display_name(part));
      if (entry->second != Role::none && entry->second != Role::unlabelled) return entry->second;
    }
    return Role::none;
  }

  // Folders named as splits count, if they hold every labelled image and some are for training.
  void divide() {
    std::map<std::string, int> labels;
    for (const auto& [key, row] : first_rows_) {
      labels[key] = static_cast<int>(layout_.classes.size());
      layout_.classes.push_back(row->label);
    }
    std::vector<ImageFile> all;
    for (const auto& [file, row] : labelled_)
      all.push_back({file, labels.at(composed(row->label))});
    std::ranges::stable_sort(all, {}, &ImageFile::label);
    std::map<Role, std::vector<ImageFile>> splits;
    for (const ImageFile& file : all)
      splits[split_of(file.path, layout_.classes[file.label])].push_back(file);
    layout_.has_splits =
        whole_ && splits.size() > 1 && splits.contains(Role::train) && !splits.contains(Role::none);
    if (!layout_.has_splits) return void(layout_.train = std::move(all));
    layout_.train = splits[Role::train];
    layout_.test = splits[Role::test];
    layout_.validation = splits[Role::validation];
    if (layout_.test.empty()) std::swap(layout_.test, layout_.validation);
    for (const ImageFile& file : all) {
      if (!std::ranges::binary_search(layout_.train, file.label, {}, &ImageFile::label))
        fail("line {}: the class '{}' has no training images", labelled_.at(file.path)->line,
             layout_.classes[file.label]);
    }
    layout_.notes.emplace_back("the splits are those of the images' folders");
  }

  void describe() {
    std::vector<fs::path> unused;
    for (const ImageFile& image : images_) {
      if (!labelled_.contains(image.path)) unused.push_back(image.path);
    }
    if (!unused.empty())
      layout_.notes.push_back(fmt::format("not used, having no label in the table: {} image{}, {}",
                                          unused.size(), unused.size() == 1 ? "" : "s",
                                          list_of(unused)));
  }

  bool whole_;
  FolderTree tree_;
  std::vector<ImageFile> images_;
  const std::vector<std::string>& known_;
  ImageIndex index_;
  std::map<fs::path, const LabelRow*> labelled_;
  std::map<std::string, const LabelRow*> first_rows_;                  // by composed label
  std::map<std::string, std::pair<const LabelRow*, bool>> spellings_;  // by folded label
  mutable std::map<fs::path, Role> roles_;
  bool noted_padding_ = false;
  FolderLayout layout_;
};

}  // namespace

FolderLayout layout_by_table(const fs::path& folder, const fs::path& table,
                             const TableOptions& options) {
  return naming(table, [&] {
    const std::vector<LabelRow> rows = label_rows(read_table_text(table, options.encoding));
    return TableLayout(canonical(folder), table, options.known, options.kind).read(rows);
  });
}

}  // namespace parsimony
