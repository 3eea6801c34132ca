#include "workflows/grouping/answers.h"

#include "datasets/files/input.h"
#include "datasets/image_files.h"
#include "engine/files/atomic_file.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace fs = std::filesystem;

Answers::Answers(fs::path out, const fs::path& folder, const std::vector<ImageFile>& images,
                 std::string encoding)
    : out_(std::move(out)), folder_(folder) {
  if (out_.empty() || !(exists(out_ / "ask.csv") || exists(out_ / "absent.csv"))) return;
  std::set<ContentHash> here;
  for (const ImageFile& file : images) here.insert(file.hash);
  TableReader reader(folder, images, std::move(encoding));
  for (const std::string name : {"ask.csv", "absent.csv"}) {
    if (exists(out_ / name)) take(reader.read(out_ / name), name == "absent.csv", here);
  }
}

void Answers::take(LabelledFiles table, bool were_absent, const std::set<ContentHash>& here) {
  std::vector<std::size_t> places;
  for (const std::string& heading : table.other_headings) {
    std::size_t place = 0;
    while (place < other_headings_.size() &&
           (other_headings_[place] != heading || std::ranges::count(places, place) > 0))
      ++place;
    if (place == other_headings_.size()) other_headings_.push_back(heading);
    places.push_back(place);
  }
  for (LabelledFile& one : table.rows) {
    const auto is_ours = [](const std::string& cell) {
      return cell.empty() || cell == asked_at_random;
    };
    if (one.row.label.empty() && std::ranges::all_of(one.row.others, is_ours)) continue;
    std::vector<std::string> cells(other_headings_.size());
    for (std::size_t i = 0; i < places.size(); ++i)
      cells[places[i]] = without_formula_guard(one.row.others[i]);
    one.row.others = std::move(cells);
    // By its path alone, a row that has been absent could only find a namesake.
    if (one.row.fingerprint.empty() && one.problem.empty() && !were_absent) {
      std::vector<std::string> unreadable;
      std::vector<ImageFile> files = {one.file};
      hash_files(files, {.threads = 1}, unreadable);
      if (!files.empty()) one.row.fingerprint = (one.file = files[0]).hash.fingerprint();
    }
    const bool is_here = !one.row.fingerprint.empty() && here.contains(one.file.hash);
    if (is_here && were_absent) returned_.push_back(one);
    if (const fs::path below = one.file.path.lexically_relative(folder_);
        is_here && *below.begin() != "..")
      one.row.path = below;
    (is_here ? present_ : absent_).push_back(std::move(one));
  }
}

void Answers::describe() const {
  if (!present_.empty())
    note("keeping the {} in {}", counted(present_.size(), "label"), (out_ / "ask.csv").string());
  std::vector<fs::path> paths;
  for (const LabelledFile& one : absent_) paths.emplace_back(one.row.path);
  if (!paths.empty())
    note("{} has {} of images that are missing, or have been replaced or edited: {}",
         (out_ / "absent.csv").string(), counted(paths.size(), "label"), list_of(paths));
}

std::string Answers::line_of(const LabelledFile& one) const {
  std::vector<Json> cells = {csv_path(one.row.path), one.row.label, one.row.fingerprint};
  cells.insert(cells.end(), one.row.others.begin(), one.row.others.end());
  cells.resize(3 + other_headings_.size());
  return csv_line(cells);
}

// A kill may have left a row in both files, so a line is written once.
std::string Answers::table_of(const std::vector<LabelledFile>& rows) const {
  std::string text = line_of({{0, "path", "label", "fingerprint", "", other_headings_}});
  std::set<std::string> written;
  for (const LabelledFile& one : rows) {
    if (const auto [line, is_new] = written.insert(line_of(one)); is_new) text += *line;
  }
  return csv_file(std::move(text));
}

void Answers::write(const std::vector<ImageFile>& questions, std::size_t at_random) {
  const std::size_t column = find_name(other_headings_, asked_heading);
  if (at_random > 0 && column == other_headings_.size())
    other_headings_.emplace_back(asked_heading);
  const fs::path ask = out_ / "ask.csv", absent = out_ / "absent.csv";
  std::set<ContentHash> answered;
  for (const LabelledFile& one : present_) answered.insert(one.file.hash);
  std::vector<LabelledFile> rows, waiting = absent_;
  for (const ImageFile& file : questions) {
    if (answered.contains(file.hash)) continue;
    rows.push_back({{0, file.path.lexically_relative(folder_), "", file.hash.fingerprint()}});
    if (&file < questions.data() + questions.size() - at_random) continue;
    rows.back().row.others.resize(column);
    rows.back().row.others.emplace_back(asked_at_random);
  }
  rows.insert(rows.end(), present_.begin(), present_.end());
  waiting.insert(waiting.end(), returned_.begin(), returned_.end());
  const std::string text = table_of(rows);
  // A spreadsheet may have more in it than rows, such as a title.
  if (exists(ask) && present_.size() + absent_.size() > 0 && read_bytes(ask) != text)
    keep_copy_of(ask);
  if (!waiting.empty()) write_atomically(absent, table_of(waiting));
  write_atomically(ask, text);
  absent_.empty() ? void(remove(absent)) : write_atomically(absent, table_of(absent_));
}

}  // namespace parsimony
