#include "workflows/runs/migration.h"

#include <regex>

#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "workflows/runs/data_identity.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

std::vector<ImageFile> plain_listing(const fs::path& split, std::vector<std::string>& classes) {
  static const std::regex suffix("\\.(jpe?g|jfif|png|bmp|gif|tga|ppm|pgm|webp|tiff?|heic|avif)",
                                 std::regex::icase);
  std::vector<ImageFile> files;
  for (const fs::path& folder : subfolders(split)) {
    const auto label =
        static_cast<int>(std::ranges::find(classes, folder.filename().string()) - classes.begin());
    const auto first = std::ssize(files);
    for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
      if (is_clutter(entry->path())) {
        entry.disable_recursion_pending();
      } else if (std::regex_match(entry->path().extension().string(), suffix) &&
                 !entry->is_directory()) {
        files.push_back({entry->path(), label});
      }
    }
    std::ranges::sort(std::span(files).subspan(first), {}, &ImageFile::path);
    if (std::ssize(files) > first && label == std::ssize(classes))
      classes.push_back(folder.filename());
  }
  return files;
}

// Every folder is a class, unless one is plainly called the training images.
FolderLayout plain_layout(const fs::path& root) {
  FolderLayout layout;
  const auto first_of = [&](std::initializer_list<const char*> names) {
    std::vector<ImageFile> files;
    for (const char* name : names) {
      for (const fs::path& folder : subfolders(root)) {
        if (files.empty() && strcasecmp(folder.filename().c_str(), name) == 0)
          files = plain_listing(folder, layout.classes);
      }
    }
    return files;
  };
  layout.train = first_of({"train", "training"});
  if (!layout.train.empty())
    layout.test = first_of({"test", "testing", "val", "valid", "validation"});
  if (layout.train.empty()) layout.train = plain_listing(root, layout.classes);
  return layout;
}

// A table that has moved cannot say, and is read as it was then.
bool had_latin_1_table(const DataSettings& data) try {
  const fs::path table =
      data.labels.empty() ? fs::path(data.folder) / "classes.txt" : fs::path(data.labels);
  if (!data.labels.empty() || exists(table)) read_table_text(table);
  return false;
} catch (const std::runtime_error&) {
  return true;
}

bool gives_classes(FindLayout layout, const fs::path& folder, const RunRecord& record) try {
  return to_text(layout(folder).classes) == to_text(record.classes);
} catch (const std::runtime_error&) {
  return false;
}

// A run that has only a fingerprint is taken to have had this data, but for the counts in its
// summary.
Json assumed_identity(const RunRecord& record, const RunFolder& folder, const Data& selected) {
  Json identity = selected.identity;
  for (std::size_t label = 0; label < record.classes.size(); ++label) {
    const std::size_t now = find_name(selected.classes, record.classes[label]);
    identity["class_sizes"][label] =
        now < selected.classes.size() ? selected.identity["class_sizes"][now] : Json(0);
  }
  if (!exists(folder.summary())) return identity;
  const Json summary = read_json(folder.summary());
  const auto correct = [&](const char* split, int lost) {
    identity[split]["count"] = identity[split].value("count", 0) + lost;
  };
  correct("training", summary.value("train_count", 0) + summary.value("validation_count", 0) -
                          selected.train.count() - selected.validation.count());
  correct("test", summary.value("test_count", 0) - selected.test.count());
  return identity;
}

}  // namespace

Assignments with_missing_settings(const Assignments& stored) {
  Assignments all = {{"fit", "stretch"},   {"bit-depth", "0"},    {"test-share", "0.2"},
                     {"split-seed", "-1"}, {"resized-crop", "1"}, {"head", "token"},
                     {"optimizer", "sgd"}, {"schedule", "step"},  {"warm-up", "0"}};
  if (!assigns(stored, "encoding") && had_latin_1_table(with_assignments({}, stored).data))
    all.push_back({"encoding", "ISO-8859-1"});
  for (Assignment& one : all) one.source = "the release that began the run";
  all.insert(all.end(), stored.begin(), stored.end());
  return all;
}

Migration Migration::of(const TensorFile& checkpoint) {
  const auto& about = checkpoint.metadata;
  if (about.contains("reading_revision") && about.at("reading_revision") != "3")
    throw Error("{}: reads its files as a later release does", checkpoint.source);
  return {!about.contains("reading_revision"),
          !about.contains("data_identity") || about.contains("read_as_version_1")};
}

void Migration::store(TensorFile& checkpoint) const {
  if (!other_decoders) checkpoint.metadata["reading_revision"] = "3";
  if (plain_folders) checkpoint.metadata["read_as_version_1"] = "true";
}

Data read_and_migrate(RunRecord& record, const RunFolder& folder, const Settings& settings,
                      const Device& device, const std::function<Data(FindLayout)>& read) {
  auto& [other_decoders, plain_folders] = record.migration;
  if (other_decoders && !plain_folders && settings.data.labels.empty())
    plain_folders = !gives_classes(find_layout, settings.data.folder, record) &&
                    gives_classes(plain_layout, settings.data.folder, record);
  Data data = read(plain_folders ? plain_layout : nullptr);
  if (!std::exchange(other_decoders, false)) return data;

  // A run can be looked at without its unlabelled images, though its fingerprint covers them.
  const bool is_whole = settings.data.unlabeled.empty() || fs::exists(settings.data.unlabeled);
  const Data selected = select_data(data, is_whole ? settings : only_labelled(settings), device);
  const bool by_fingerprint = record.identity.is_null();
  if (by_fingerprint) record.identity = assumed_identity(record, folder, selected);
  const bool differs =
      is_whole && (by_fingerprint ? record.fingerprint != fingerprint_of(selected)
                                  : record.identity["selection"] != selection_checksum(selected));
  if (data.train.files.empty() && settings.data.unlabeled.empty() && differs) {
    record.identity["training"]["checksum"] = nullptr;  // no decoder touches an array
    return data;
  }
  record.identity["selection"] = selection_checksum(selected);
  bool renewed = false;
  for (const char* split : {"training", "validation", "test"}) {
    if (data.train.files.empty()) break;
    renewed = std::exchange(record.identity[split]["checksum"], data.identity[split]["checksum"]) !=
                  data.identity[split]["checksum"] ||
              renewed;
  }
  if ((differs || renewed) && change_in_set(record, data).empty())
    note(
        "warning: an earlier release decoded this run's images, and some pixels differ today. {}, "
        "so it goes on with today's",
        by_fingerprint && !exists(folder.summary())
            ? "Its classes are the same, and it stored no counts"
            : "Its classes and counts are the same");
  return data;
}

}  // namespace parsimony
