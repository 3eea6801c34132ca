#include "workflows/runs/migration.h"

#include <regex>

#include "datasets/decode/picture.h"
#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "datasets/image_files.h"
#include "workflows/hub/pretrained.h"
#include "workflows/runs/data_identity.h"
#include "workflows/runs/weights_file.h"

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
      data.labels.empty() ? fs::path(data.folder) / "classes.txt" : fs::path(data.labels[0]);
  if (!data.labels.empty() || exists(table)) read_table_text(table);
  return false;
} catch (const std::runtime_error&) {
  return true;
}

bool was_readable(const ImageFile& file) {
  const std::string_view format = image_format_of(read_start(file.path, 32));
  return format != "HEIC" && format != "AVIF" &&
         std::max(file.sketch->width, file.sketch->height) <= 16384;
}

bool has_converted_colours(const Data& data) {
  return std::ranges::any_of(std::array{&data.train, &data.validation, &data.test, &data.unlabeled},
                             [](const Images* images) {
                               return std::ranges::any_of(images->files, [](const ImageFile& file) {
                                 return file.sketch->was_converted != 0;
                               });
                             });
}

bool gives_classes(const Listing& listing, const fs::path& folder, const RunRecord& record) try {
  return to_text(find_layout(folder, listing).classes) == to_text(record.classes);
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
  Assignments all = {{"fit", "stretch"},           {"bit-depth", "0"},       {"test-share", "0.2"},
                     {"split-seed", "-1"},         {"resized-crop", "1"},    {"head", "token"},
                     {"optimizer", "sgd"},         {"schedule", "step"},     {"warm-up", "0"},
                     {"scaled-decoding", "false"}, {"from-centers", "false"}};
  if (!assigns(stored, "encoding") && had_latin_1_table(with_assignments({}, stored).data))
    all.push_back({"encoding", "ISO-8859-1"});
  for (Assignment& one : all) one.source = "the release that began the run";
  all.insert(all.end(), stored.begin(), stored.end());
  return all;
}

Migration Migration::of(const TensorFile& checkpoint) {
  const auto& about = checkpoint.metadata;
  const std::string revision =
      about.contains("reading_revision") ? about.at("reading_revision") : "";
  if (!revision.empty() && revision != "3" && revision != "4")
    throw Error("{}: reads its files as a later release does", checkpoint.source);
  return {.other_decoders = revision.empty(),
          .is_unrecorded = revision != "4",
          .verbatim = revision != "4" || about.contains("listed_verbatim"),
          .plain_folders = !about.contains("data_identity") || about.contains("read_as_version_1")};
}

void Migration::store(TensorFile& checkpoint) const {
  checkpoint.metadata["reading_revision"] = "4";
  if (verbatim) checkpoint.metadata["listed_verbatim"] = "true";
  if (plain_folders) checkpoint.metadata["read_as_version_1"] = "true";
}

// Without the files that were written after `until`.
static Data read_as_then(RunRecord& record, const RunFolder& folder, const Settings& settings,
                         const Device& device, DataCache* cache,
                         fs::file_time_type until = fs::file_time_type::max()) {
  auto& [other_decoders, is_unrecorded, verbatim, plain_folders] = record.migration;
  if (other_decoders && !plain_folders && settings.data.labels.empty())
    plain_folders = !gives_classes({.verbatim = true}, settings.data.folder, record) &&
                    gives_classes({.layout = plain_layout}, settings.data.folder, record);
  Precedent precedent{.listing = {.verbatim = verbatim},
                      .bit_depth = record.bit_depth(),
                      .division = record.division,
                      .draws_by_family = !is_unrecorded};
  if (plain_folders) precedent.listing.layout = plain_layout;
  if (verbatim)
    precedent.listing.keeps = [until,
                               skips = settings.data.skip_bad_images](const ImageFile& file) {
      return last_write_time(file.path) <= until && (!skips || was_readable(file));
    };
  Data data = read_data(settings, device, precedent, cache);
  if (!is_unrecorded) return data;

  // A run can be looked at without its unlabelled images, though its fingerprint covers them.
  const bool is_whole = settings.data.unlabeled.empty() || fs::exists(settings.data.unlabeled);
  const Data selected = select_data(data, is_whole ? settings : only_labelled(settings), device);
  if (!other_decoders && !has_converted_colours(selected)) return data;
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

// The data is tried as it is, and then without the files that are newer than the checkpoint. Either
// counts only if its checksums are the run's.
static std::optional<Data> find_data(const fs::path& weights, const RunRecord& stored,
                                     const Settings& settings, const Device& device) {
  const MonitorScope silence({MonitorScope::current().progress});
  for (const fs::file_time_type until : {fs::file_time_type::max(), last_write_time(weights)}) {
    try {
      RunRecord record = stored;
      Data data = read_as_then(record, {weights.parent_path()}, settings, device, nullptr, until);
      if (change_in_set(record, data).empty())
        return select_data(std::move(data),
                           settings.data.unlabeled.empty() || fs::exists(settings.data.unlabeled)
                               ? settings
                               : only_labelled(settings),
                           device);
    } catch (const Stopped&) {
      throw;
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return std::nullopt;
}

static void add_unrecorded(Learning& learning, const fs::path& weights, const RunRecord& record,
                           Settings settings, const Device& device, const DataSettings& elsewhere) {
  const std::string folder = settings.data.folder;
  std::optional<Data> data = find_data(weights, record, settings, device);
  if (!data && !elsewhere.folder.empty() && elsewhere.folder != folder) {
    settings.data.folder = elsewhere.folder;
    if (!settings.data.labels.empty() && !fs::exists(settings.data.labels[0]))
      settings.data.labels = elsewhere.labels;
    data = find_data(weights, record, settings, device);
  }
  if (data) {
    learning.labelled.add(data->train);
    return learning.unlabelled.add(data->unlabeled);
  }
  if (!fs::is_directory(folder))
    return note(
        "warning: {} has no record of the images that it learnt from, and they are no longer in "
        "{}; a score may include them",
        weights.string(), folder);
  note(
      "{} has no record of the images that it learnt from, and {} has changed since, so all of "
      "that folder counts as learnt",
      weights.string(), folder);
  std::vector<std::string> unreadable;
  learning.labelled.add(decode_good_images(find_images(folder), {8, 8, record.image.c},
                                           {.stream_above = 0}, unreadable));
}

static Learning learning_of(const fs::path& path, const Device& device,
                            const DataSettings& elsewhere, int generation) {
  constexpr int most_generations =
      16;  // an ancestor may have been overwritten by its own descendant
  if (is_hub_name(path) && !model_published_as(path).empty()) return {};  // with no download
  const fs::path weights = weights_file(path);
  if (!read_metadata(weights).contains("data_fingerprint") || generation == most_generations)
    return {};
  const TensorFile checkpoint = read_safetensors(weights);
  const RunFolder folder{absolute(weights).parent_path()};
  if (!Migration::of(checkpoint).is_unrecorded) {
    Learning learning = Learning::load(checkpoint);
    learning.load_sketches(folder.learnt());
    return learning;
  }
  if (!exists(folder.config()) || (weights.filename() != folder.checkpoint().filename() &&
                                   weights.filename() != folder.best().filename())) {
    note(
        "warning: {} has no record of the images that it learnt from, and a score may include "
        "them; give it in its run's folder",
        weights.string());
    return {};
  }
  const Settings settings = folder.settings();
  Learning learning = learning_of(settings.model.init, device, elsewhere, generation + 1);
  if (checkpoint.text("step") != "0" || settings.model.through_centers)
    add_unrecorded(learning, weights, RunRecord::load(checkpoint), settings, device, elsewhere);
  return learning;
}

Learning learning_of(const fs::path& weights, const Device& device, const DataSettings& elsewhere) {
  return learning_of(weights, device, elsewhere, 0);
}

Data read_and_migrate(RunRecord& record, const RunFolder& folder, const Settings& settings,
                      const Device& device, DataCache* cache) {
  Data data = read_as_then(record, folder, settings, device, cache);
  record.learnt.load_sketches(folder.learnt());
  if (record.migration.is_unrecorded)
    record.learnt = learning_of(settings.model.init, device, settings.data);
  return data;
}

}  // namespace parsimony
