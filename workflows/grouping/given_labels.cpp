#include "workflows/grouping/given_labels.h"

#include "datasets/files/input.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"
#include "datasets/tables/label_text.h"
#include "engine/monitor.h"

namespace parsimony {

static std::vector<ImageFile> with_hashes(std::vector<ImageFile> files,
                                          std::vector<std::string>& problems) {
  const auto lacks_hash = [](const ImageFile& file) { return !file.hash.is_known(); };
  std::vector<ImageFile> others;
  std::ranges::copy_if(files, std::back_inserter(others), lacks_hash);
  std::erase_if(files, lacks_hash);
  hash_files(others, {}, problems);
  files.insert(files.end(), others.begin(), others.end());
  return files;
}

static std::vector<ImageFile> skipped_files(const FolderLayout& layout) {
  std::vector<ImageFile> files;
  for (const std::filesystem::path& path : layout.skipped) files.push_back({path});
  std::vector<std::string> gone;
  return with_hashes(files, gone);
}

GivenLabels::GivenLabels(const Tables& tables, const std::filesystem::path& folder,
                         const std::string& encoding) {
  for (const std::string& table : tables) {
    TableOptions how{.kind = TableKind::partial, .encoding = encoding, .without_guesses = true};
    FolderLayout layout = layout_by_tables(folder, {table}, how);
    for (const ImageFile& file : with_hashes(layout.train, layout.notes))
      labels_.push_back({file.hash, layout.classes[file.label], table});
    for (const ImageFile& file : skipped_files(layout)) skipped_.insert(file.hash);
    for (const std::string& line : layout.notes) note("{}", line);
    if (!holds_guesses({table}, encoding)) continue;
    how.without_guesses = false;
    layout = layout_by_tables(folder, {table}, how);
    for (const ImageFile& file : with_hashes(layout.train, layout.notes))
      guesses_.emplace(file.hash, layout.classes[file.label]);
    for (const ImageFile& file : skipped_files(layout)) guesses_.emplace(file.hash, "");
  }
}

void GivenLabels::apply(const Answers& typed, Grouping& found) const {
  std::vector<Given> given;
  for (const LabelledFile& one : typed.present()) {
    if (stands_for_missing(one.row.label)) {
      note("'{}' is taken for no label, on line {} of ask.csv", one.row.label, one.row.line);
    } else if (!folded(one.row.label).empty()) {
      given.push_back({one.file.hash, one.row.label, "ask.csv"});
    }
  }
  given.insert(given.end(), labels_.begin(), labels_.end());
  std::vector<std::string*> names(given.size());
  std::ranges::transform(given, names.begin(), [](Given& one) { return &one.label; });
  unify_numbers(names, {});
  std::map<ContentHash, std::vector<const Given*>> by_image;
  for (const Given& one : given) by_image[one.image].push_back(&one);
  std::map<std::string, int> numbers;
  std::set<ContentHash> used;
  for (int i = 0; i < found.images.count(); ++i) {
    const auto labels = by_image.find(found.images.files[i].hash);
    if (labels == by_image.end()) continue;
    const Given& first = *labels->second[0];
    const auto [entry, is_new] = numbers.try_emplace(composed(first.label), numbers.size());
    if (is_new) found.classes.push_back(first.label);
    found.images.labels[i] = entry->second;
    used.insert(first.image);
    for (const Given* other : labels->second) {
      if (composed(other->label) != entry->first &&
          found.rival_labels.emplace(i, other->label).second)
        note(
            "the labels of {} disagree: '{}' in {}, and '{}' in {}. Both are kept, and the first "
            "is used until you correct one of them",
            found.path_of(i), first.label, first.source, other->label, other->source);
    }
  }
  if (used.size() < by_image.size())
    note("not used here: {}, for files that are unreadable or not under --data",
         counted(by_image.size() - used.size(), "label"));
}

std::vector<int> GivenLabels::skipped_in(const Grouping& found) const {
  std::vector<int> images;
  for (int i = 0; i < found.images.count(); ++i) {
    if (found.images.labels[i] < 0 && skipped_.contains(found.images.files[i].hash))
      images.push_back(i);
  }
  return images;
}

std::map<int, int> GivenLabels::guesses_in(Grouping& found) const {
  std::map<int, int> by_image;
  for (int i = 0; i < found.images.count(); ++i) {
    const ContentHash hash = found.images.files[i].hash;
    const auto guess = guesses_.find(hash);
    if (guess == guesses_.end() || found.images.labels[i] >= 0 || skipped_.contains(hash)) continue;
    by_image[i] = guess->second.empty() ? -1 : class_called(guess->second, found.classes);
  }
  return by_image;
}

int class_called(const std::string& name, std::vector<std::string>& classes) {
  std::size_t place = find_name(classes, name);
  if (place == classes.size())
    place = std::ranges::find(classes, folded(name), folded) - classes.begin();
  if (place == classes.size()) classes.push_back(name);
  return static_cast<int>(place);
}

}  // namespace parsimony
