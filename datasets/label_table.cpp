#include "datasets/label_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/labelled_files.h"
#include "datasets/tables/label_text.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

struct TableRow : LabelledFile {
  const std::string* table;
};

std::string cell_under(const char* heading, const std::vector<std::string>& headings,
                       const LabelRow& row) {
  const std::size_t column = find_name(headings, heading);
  return column < row.others.size() ? folded(row.others[column]) : "";
}

// A row of named.csv is a guess until it says otherwise, even if the column `source` has gone.
bool is_guess_from_names(const std::vector<std::string>& headings, const LabelRow& row) {
  const auto has = [&](const char* heading) {
    return find_name(headings, heading) < headings.size();
  };
  const std::string source = cell_under("source", headings, row);
  return has("confidence") && has("unknown") ? source != "given" : source == "guessed";
}

// Without the guesses about images that another row labels, or marks as junk.
std::vector<LabelledFiles> read_tables(TableReader& reader,
                                       const std::vector<std::string>& tables) {
  std::vector<LabelledFiles> all;
  std::set<fs::path> settled;
  for (const std::string& table : tables) {
    const LabelledFiles& found = all.emplace_back(reader.read(table, tables.size() > 1));
    for (const LabelledFile& one : found.rows) {
      if (one.problem.empty() && !is_guess_from_names(found.other_headings, one.row) &&
          (!one.row.label.empty() ||
           cell_under(asked_heading, found.other_headings, one.row) == asked_and_skipped))
        settled.insert(one.file.path);
    }
  }
  for (LabelledFiles& found : all) {
    std::erase_if(found.rows, [&](const LabelledFile& one) {
      return is_guess_from_names(found.other_headings, one.row) && settled.contains(one.file.path);
    });
  }
  return all;
}

class TableLayout {
 public:
  TableLayout(const fs::path& folder, const std::vector<std::string>& tables,
              const TableOptions& options)
      : options_(options),
        whole_(options.kind == TableKind::whole),
        several_(tables.size() > 1),
        tree_(FolderTree::scan(folder, options.listing)),
        images_(tree_.all_images()) {
    TableReader reader(folder, images_, options.encoding);
    std::vector<LabelledFiles> found = read_tables(reader, tables);
    for (std::size_t i = 0; i < tables.size(); ++i) {
      sift_answers_of_runs(found[i], tables[i]);
      if (!whole_) note_how_asked(found[i]);
      for (LabelledFile& one : found[i].rows) rows_.push_back({std::move(one), &tables[i]});
    }
    if (!options.listing.verbatim) clean_labels();
  }

  FolderLayout read() {
    constexpr std::size_t most_problems = 10;
    std::vector<std::string> problems;
    for (auto one = rows_.begin(); one != rows_.end() && problems.size() <= most_problems; ++one) {
      try {
        add(*one);
      } catch (const std::runtime_error& error) {
        problems.push_back(problems.size() < most_problems
                               ? fmt::format("{}: {}", place_of(*one), error.what())
                               : "and more");
      }
    }
    if (!problems.empty()) fail("{}", fmt::join(problems, "; "));
    if (whole_ && labelled_.empty()) fail("has no labels");
    if (first_rows_.size() > max_classes)
      fail("has more than the limit of {} classes", max_classes);
    divide();
    describe();
    return std::move(layout_);
  }

 private:
  // The tables that a run writes are valid input, but its doubts and guesses are not labels.
  void sift_answers_of_runs(LabelledFiles& found, const std::string& table) {
    const auto with = [&](const char* heading, const char* value) {
      return [&found, heading, value](const LabelledFile& one) {
        return cell_under(heading, found.other_headings, one.row) == value;
      };
    };
    const auto has = [&](const char* heading) {
      return find_name(found.other_headings, heading) < found.other_headings.size();
    };
    const auto is_guess = with("source", "predicted"), was_unknown = with("source", "unknown"),
               is_unknown = with("unknown", "true");
    const bool drops_guesses = options_.without_guesses || (!whole_ && !options_.listing.verbatim);
    if (const auto guesses = drops_guesses ? std::erase_if(found.rows, is_guess) : 0; guesses > 0)
      layout_.notes.push_back(
          fmt::format("passed over, being a run's guesses: {} of the rows of {}; once you have "
                      "checked one, change its source",
                      guesses, table));
    const auto is_named = [&](const LabelledFile& one) {
      return is_guess_from_names(found.other_headings, one.row);
    };
    has_guesses_ = has_guesses_ || std::ranges::any_of(found.rows, is_named);
    if (options_.without_guesses) {
      const std::size_t guesses = std::erase_if(found.rows, is_named);
      constexpr const char* remedy = "once you have checked a row, set its source to 'given'";
      if (guesses > 0 && whole_ && found.rows.empty())
        fail("{}: has only guesses, and no score counts those as truth; {}", table, remedy);
      if (guesses > 0)
        layout_.notes.push_back(
            fmt::format("only guesses, and so not taken as true: {} of the rows of {}; {}", guesses,
                        table, remedy));
    }
    int unknown = 0;
    for (LabelledFile& one : found.rows) {
      const bool is_flagged = has("novelty") && is_unknown(one);
      if (is_flagged) one.row.label.clear(), ++unknown;
      const bool is_unnamed = was_unknown(one) || is_named(one);
      if (!whole_ && (is_flagged || (is_unnamed && one.row.label.empty())))
        layout_.skipped.insert(one.file.path);
    }
    if (unknown > 0)
      layout_.notes.push_back(fmt::format(
          "passed over, being called unknown: {} of the rows of {}; once you have named "
          "one, set unknown to false",
          unknown, table));
    if (has("probability") || std::ranges::any_of(found.rows, is_guess))
      layout_.notes.push_back(
          fmt::format("warning: {} holds a run's answers. Unless you have checked them, a score "
                      "against them is no accuracy",
                      table));
  }

  // A row without a label was skipped if it says so, or if most of its table has been filled in.
  // Otherwise the table may simply list every image.
  void note_how_asked(const LabelledFiles& table) {
    const auto is_blank = [](const LabelledFile& one) { return folded(one.row.label).empty(); };
    const bool is_filled_in =
        2 * std::ranges::count_if(table.rows, is_blank) < std::ssize(table.rows) &&
        2 * table.rows.size() <= images_.size();
    for (const LabelledFile& one : table.rows) {
      const std::string asked = cell_under(asked_heading, table.other_headings, one.row);
      if (is_blank(one) && (is_filled_in || asked == asked_and_skipped))
        layout_.skipped.insert(one.file.path);
      if (!is_blank(one) && asked == asked_at_random) layout_.drawn_at_random.insert(one.file.path);
    }
  }

  std::string place_of(const TableRow& one) const {
    return fmt::format("line {}{}", one.row.line, several_ ? " of " + *one.table : "");
  }

  // A class of the run, or the name of the image's own folder, is no slip of the hand.
  bool is_deliberate(const TableRow& one) const {
    return find_name(options_.known, one.row.label) < options_.known.size() ||
           std::ranges::any_of(one.file.path.parent_path(), [&](const fs::path& part) {
             return composed(part) == composed(one.row.label);
           });
  }

  void clean_labels() {
    std::vector<std::string*> labels;
    std::map<std::string, int> gaps;
    for (TableRow& one : rows_) {
      if (stands_for_missing(one.row.label) && !is_deliberate(one))
        ++gaps[std::exchange(one.row.label, "")];
      labels.push_back(&one.row.label);
    }
    unify_numbers(labels, options_.known);
    for (const auto& [word, count] : gaps)
      layout_.notes.push_back(
          fmt::format("'{}' is taken for no label, in {} of the rows", word, count));
  }

  void add(const TableRow& one) {
    const LabelRow& row = one.row;
    const bool has_label = !folded(row.label).empty();
    if (!whole_ && !has_label) return;
    if (!whole_ && !one.problem.empty() && !row.fingerprint.empty())
      return gone_.push_back(row.path);
    if (!one.problem.empty()) fail("{}", one.problem);
    if (!has_label) return;
    check_spelling(one);
    for (const TableRow* first :
         {labelled_.try_emplace(one.file.path, &one).first->second,
          row.fingerprint.empty()
              ? &one
              : by_fingerprint_.try_emplace(row.fingerprint, &one).first->second}) {
      if (composed(first->row.label) != composed(row.label))
        fail("{} has two labels: '{}' here, and '{}' on {}", row.path, row.label, first->row.label,
             place_of(*first));
    }
  }

  void check_spelling(const TableRow& one) {
    const LabelRow& row = one.row;
    const auto [entry, is_new] = first_rows_.try_emplace(composed(row.label), &one);
    const LabelRow& same = entry->second->row;
    if (same.padded_label.ends_with(' ') != row.padded_label.ends_with(' ') ||
        same.padded_label.starts_with(' ') != row.padded_label.starts_with(' ')) {
      if (!std::exchange(noted_padding_, true))
        layout_.notes.push_back(fmt::format(
            "'{}' on {} and '{}' on {} differ only in spaces, and are taken as one label",
            row.padded_label, place_of(one), same.padded_label, place_of(*entry->second)));
    }
    if (!is_new) return;
    const bool deliberate = is_deliberate(one);
    if (!deliberate && row.label.find_first_of("\r\n") != std::string::npos)
      fail("its label runs over several lines; is a quote missing?");
    const auto [similar, both_deliberate] =
        spellings_.try_emplace(folded(row.label), &one, deliberate).first->second;
    if (similar != &one && !(deliberate && both_deliberate))
      fail("the label '{}' differs only in case or spaces from '{}' on {}", row.label,
           similar->row.label, place_of(*similar));
  }

  // By the name of its table, if there are several, and otherwise by that of its folder.
  Role split_of(const TableRow& one) const {
    std::vector<fs::path> names;
    if (several_) names.push_back(fs::path(*one.table).stem());
    std::ranges::copy(one.file.path.parent_path().lexically_relative(tree_.path),
                      std::back_inserter(names));
    if (several_) names.push_back(fs::absolute(*one.table).parent_path().filename());
    for (const fs::path& part : names) {
      if (composed(part) == composed(one.row.label)) continue;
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
      layout_.classes.push_back(row->row.label);
    }
    std::vector<ImageFile> all;
    for (const auto& [path, one] : labelled_)
      all.emplace_back(one->file).label = labels.at(composed(one->row.label));
    std::ranges::stable_sort(all, {}, &ImageFile::label);
    std::map<Role, std::vector<ImageFile>> splits;
    for (const ImageFile& file : all) splits[split_of(*labelled_.at(file.path))].push_back(file);
    layout_.has_splits = whole_ && !has_guesses_ && splits.size() > 1 &&
                         splits.contains(Role::train) && !splits.contains(Role::none);
    if (!layout_.has_splits) return void(layout_.train = std::move(all));
    layout_.train = splits[Role::train];
    layout_.test = splits[Role::test];
    layout_.validation = splits[Role::validation];
    if (layout_.test.empty()) std::swap(layout_.test, layout_.validation);
    for (const ImageFile& file : all) {
      if (!std::ranges::binary_search(layout_.train, file.label, {}, &ImageFile::label))
        fail("{}: the class '{}' has no training images", place_of(*labelled_.at(file.path)),
             layout_.classes[file.label]);
    }
    layout_.notes.emplace_back(several_
                                   ? "the splits are those of the tables, or of the images' folders"
                                   : "the splits are those of the images' folders");
  }

  void describe() {
    if (const auto moved = std::ranges::count_if(
            labelled_, [](const auto& entry) { return entry.second->has_moved; });
        moved > 0)
      layout_.notes.push_back(
          fmt::format("labels that followed their images to other paths: {}", moved));
    if (!gone_.empty())
      layout_.notes.push_back(
          "labels of images that are missing, or have been replaced or edited: " + list_of(gone_));
    if (!whole_) return;
    if (!tree_.unreadable.empty()) layout_.notes.push_back(tree_.notes().back());
    std::vector<fs::path> unused;
    for (const ImageFile& image : images_) {
      if (!labelled_.contains(image.path)) unused.push_back(image.path);
    }
    if (!unused.empty())
      layout_.notes.push_back(fmt::format("not used, having no label in the table: {} image{}, {}",
                                          unused.size(), unused.size() == 1 ? "" : "s",
                                          list_of(unused)));
  }

  const TableOptions& options_;
  bool whole_, several_;
  FolderTree tree_;
  std::vector<ImageFile> images_;
  std::vector<TableRow> rows_;
  std::map<fs::path, const TableRow*> labelled_;
  std::map<std::string, const TableRow*> by_fingerprint_;
  std::map<std::string, const TableRow*> first_rows_;                  // by composed label
  std::map<std::string, std::pair<const TableRow*, bool>> spellings_;  // by folded label
  mutable std::map<fs::path, Role> roles_;
  std::vector<fs::path> gone_;
  bool noted_padding_ = false, has_guesses_ = false;
  FolderLayout layout_;
};

bool has_class_folders(const fs::path& folder) try {
  return find_layout(folder).classes.size() > 1;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

FolderLayout layout_by_tables(const fs::path& folder, const std::vector<std::string>& tables,
                              const TableOptions& options) {
  TableLayout layout(canonical(folder), tables, options);
  return tables.size() > 1 ? layout.read() : naming(tables.at(0), [&] { return layout.read(); });
}

// Whatever is wrong with a table is said when it is read.
bool holds_guesses(const std::vector<std::string>& tables, const std::string& encoding) try {
  return std::ranges::any_of(tables, [&](const std::string& table) {
    const LabelRows found =
        read_label_rows(table, encoding, [](const std::string&) { return true; });
    return std::ranges::any_of(found.rows,
                               std::bind_front(is_guess_from_names, found.other_headings));
  });
} catch (const std::runtime_error&) {
  return false;
}

std::set<fs::path> guessed_files(const fs::path& folder, const std::vector<std::string>& tables,
                                 const std::string& encoding) {
  std::set<fs::path> guessed;
  if (!is_directory(folder) || !holds_guesses(tables, encoding)) return guessed;
  TableReader reader(canonical(folder), FolderTree::scan(canonical(folder)).all_images(), encoding);
  for (const LabelledFiles& found : read_tables(reader, tables)) {
    for (const LabelledFile& one : found.rows) {
      if (is_guess_from_names(found.other_headings, one.row)) guessed.insert(one.file.path);
    }
  }
  return guessed;
}

std::vector<std::string> tables_in(const fs::path& folder, const TableOptions& options) {
  std::vector<std::string> tables;
  std::vector<fs::path> level = {folder};
  for (int depth = 0; depth < 3 && tables.empty() && !options.listing.verbatim; ++depth) {
    for (const fs::path& place : std::exchange(level, {})) {
      if (!may_be_listed(place) || is_system_folder(place)) continue;
      for (const char* name : {"metadata.csv", "metadata.jsonl", "_classes.csv"}) {
        if (is_regular_file(place / name)) tables.push_back(place / name);
      }
      if (depth < 2) std::ranges::copy(subfolders(place), std::back_inserter(level));
    }
  }
  if (tables.empty() || !has_class_folders(folder)) return tables;
  // Beside class folders, such a table often has only captions or boxes.
  const TableReader reader(canonical(folder), FolderTree::scan(canonical(folder)).all_images(),
                           options.encoding);
  try {
    return reader.rows_of(tables[0]).has_named_labels ? tables : std::vector<std::string>();
  } catch (const std::runtime_error&) {
    return fs::path(tables[0]).filename() == "_classes.csv" ? tables : std::vector<std::string>();
  }
}

FolderLayout labelled_layout(const fs::path& folder, std::vector<std::string> tables,
                             const TableOptions& options) {
  if (tables.empty()) tables = tables_in(folder, options);
  return tables.empty() ? find_layout(folder, options.listing)
                        : layout_by_tables(folder, tables, options);
}

}  // namespace parsimony
