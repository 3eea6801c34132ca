#include "datasets/labelled_files.h"

#include <algorithm>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace fs = std::filesystem;

static std::vector<fs::path> paths_of(const std::vector<ImageFile>& files) {
  std::vector<fs::path> paths(files.size());
  std::ranges::transform(files, paths.begin(), &ImageFile::path);
  return paths;
}

TableReader::TableReader(fs::path folder, std::vector<ImageFile> images, std::string encoding)
    : folder_(std::move(folder)),
      images_(std::move(images)),
      encoding_(std::move(encoding)),
      index_(paths_of(images_), folder_) {
  for (const ImageFile& file : images_) {
    if (file.hash.is_known()) hashes_[file.path] = file.hash;
  }
}

LabelRows TableReader::rows_of(const fs::path& table) const {
  const std::vector<fs::path> bases = {folder_, absolute(table).parent_path()};
  return naming(table, [&] {
    return read_label_rows(table, encoding_, [&](const std::string& cell) {
      const std::size_t start = cell.find_first_not_of(" \"");
      return start != std::string::npos &&
             index_.fits(cell.substr(start, cell.find_last_not_of(" \"") + 1 - start), bases);
    });
  });
}

void TableReader::follow_fingerprint(LabelledFile& one) {
  std::vector<std::string> unreadable;
  if (std::vector<ImageFile> named = {one.file}; one.problem.empty()) {
    hashes_.contains(one.file.path) ? void(named[0].hash = hashes_[one.file.path])
                                    : hash_files(named, {.threads = 1}, unreadable);
    if (!named.empty() && named[0].hash.fingerprint() == one.row.fingerprint)
      return void(one.file = named[0]);
  }
  if (!by_fingerprint_) {
    std::vector<ImageFile> all = without_links(images_);
    if (hashes_.empty()) hash_files(all, {}, unreadable);
    by_fingerprint_.emplace();
    for (const ImageFile& file : all) by_fingerprint_->try_emplace(file.hash.fingerprint(), file);
  }
  if (const auto found = by_fingerprint_->find(one.row.fingerprint);
      found != by_fingerprint_->end()) {
    one = {std::move(one.row), found->second, "", true};
  } else if (one.problem.empty()) {
    one.problem = fmt::format(
        "'{}' is not the image that was labelled, which is missing; if it was only edited, delete "
        "the row's fingerprint",
        one.row.path);
    one.file = {};
  }
}

LabelledFiles TableReader::read(const fs::path& table, bool beside_first) {
  LabelRows text = rows_of(table);
  std::vector<fs::path> bases = {folder_, absolute(table).parent_path(), "."};
  if (beside_first) std::swap(bases[0], bases[1]);
  std::vector<std::string> names(text.rows.size());
  std::ranges::transform(text.rows, names.begin(), &LabelRow::path);
  const std::vector<ImageIndex::Found> found = index_.find(names, bases);
  LabelledFiles all{{}, std::move(text.other_headings)};
  for (std::size_t i = 0; i < names.size(); ++i) {
    LabelledFile& one =
        all.rows.emplace_back(LabelledFile{std::move(text.rows[i]),
                                           {found[i].path},
                                           names[i].empty() ? "it has no path" : found[i].problem});
    // Another program's table may have a column of that name.
    const bool is_ours = one.row.fingerprint.starts_with('x') &&
                         one.row.fingerprint.size() == ContentHash{}.fingerprint().size();
    is_ours ? follow_fingerprint(one) : one.row.fingerprint.clear();
  }
  return all;
}

}  // namespace parsimony
