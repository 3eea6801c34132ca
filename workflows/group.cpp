#include "workflows/group.h"

#include <fmt/ranges.h>

#include "datasets/files/input.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"
#include "datasets/tables/label_text.h"
#include "workflows/grouping/answers.h"
#include "workflows/grouping/file_features.h"
#include "workflows/grouping/group_folder.h"
#include "workflows/runs/earlier_groups.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

namespace fs = std::filesystem;

struct GivenLabel {
  ContentHash image;
  std::string label, source;
};

std::vector<GivenLabel> read_given(const GroupOptions& options, const fs::path& folder) {
  std::vector<GivenLabel> given;
  for (const std::string& table : options.labels) {
    FolderLayout layout = layout_by_tables(
        folder, {table}, {.kind = TableKind::partial, .encoding = options.encoding});
    for (ImageFile& file : layout.train) {
      std::vector<ImageFile> one = {file};
      if (!file.hash.is_known()) hash_files(one, {.threads = 1}, layout.notes);
      if (!one.empty()) given.push_back({one[0].hash, layout.classes[file.label], table});
    }
    for (const std::string& line : layout.notes) note("{}", line);
  }
  return given;
}

// What was typed into ask.csv comes first, and of two labels for one image the first is used.
void apply_labels(const Answers& typed, const std::vector<GivenLabel>& from_tables,
                  Grouping& found) {
  std::vector<GivenLabel> given;
  for (const LabelledFile& one : typed.present()) {
    if (stands_for_missing(one.row.label)) {
      note("'{}' is taken for no label, on line {} of ask.csv", one.row.label, one.row.line);
    } else if (!folded(one.row.label).empty()) {
      given.push_back({one.file.hash, one.row.label, "ask.csv"});
    }
  }
  given.insert(given.end(), from_tables.begin(), from_tables.end());
  std::vector<std::string*> names(given.size());
  std::ranges::transform(given, names.begin(), [](GivenLabel& one) { return &one.label; });
  unify_numbers(names, {});
  std::map<ContentHash, std::vector<const GivenLabel*>> by_image;
  for (const GivenLabel& one : given) by_image[one.image].push_back(&one);
  std::map<std::string, int> numbers;
  std::set<ContentHash> used;
  for (int i = 0; i < found.images.count(); ++i) {
    const auto labels = by_image.find(found.images.files[i].hash);
    if (labels == by_image.end()) continue;
    const GivenLabel& first = *labels->second[0];
    const auto [entry, is_new] = numbers.try_emplace(composed(first.label), numbers.size());
    if (is_new) found.classes.push_back(first.label);
    found.images.labels[i] = entry->second;
    used.insert(first.image);
    for (const GivenLabel* other : labels->second) {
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

void note_skipped(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) note("skipped {}", problem);
}

void check_group_count(int groups, Index images) {
  if (groups > images)
    throw UsageError("--groups {} is more than the {}", groups, counted(images, "image"));
}

}  // namespace

Grouping group(const GroupOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  const Grouping::Request& request = options.request;
  if (request.groups < 0 || std::max(request.groups, request.questions) > max_groups)
    throw UsageError("there can be from 1 to {} groups, and as many questions", max_groups);
  if (!fs::is_directory(options.data)) throw Error("{}: no such folder", options.data);
  const GroupFolder out{options.out};
  const bool writes = !options.out.empty();
  if (writes) out.check();
  Settings settings = backbone_settings(options.backbone);
  settings.device = options.device;
  check_settings(settings);
  Grouping found{.folder = fs::canonical(options.data), .images = {}};
  std::vector<ImageFile> files = list_images(found.folder);
  if (writes && (exists(out.path / "ask.csv") || exists(out.path / "absent.csv")))
    note_skipped(give_hashes(files, settings.device.threads));
  check_group_count(request.groups, std::ssize(files));
  if (writes) migrate_groups(out.path, found.folder);
  // It is read first so that a fault is found early, and again later, since people type while they
  // wait.
  const auto answers = [&] { return Answers(out.path, found.folder, files, options.encoding); };
  answers().describe();
  const std::vector<GivenLabel> given = read_given(options, found.folder);

  Device device = open_device(settings.device);
  note_device(device);
  FileFeatures read = features_of_files(settings, device, files);
  note_skipped(read.unreadable);
  if (read.rows.count() == 0)
    throw Error("{}: none of its images can be read", found.folder.string());
  found.images = std::move(read.images);
  found.features = std::move(read.rows);
  const Points points = normalize(found.features);
  check_group_count(request.groups, points.count());
  apply_labels(answers(), given, found);
  found.analyze(device, points, request);
  if (std::ssize(found.groups) < request.groups)
    note("warning: the images are too much alike for {} groups", request.groups);
  if (std::ssize(found.questions) < request.questions)
    note("warning: no more than {} left to ask about, beside copies",
         counted(found.questions.size(), "image"));

  if (writes) out.write(found, answers, options.labels);
  if (writes && !given.empty())
    note(
        "the page saves old and new labels together, but ask.csv has only its own: if you fill "
        "that in, train with --labels {} as well",
        fmt::join(options.labels, " --labels "));
  return found;
}

}  // namespace parsimony
