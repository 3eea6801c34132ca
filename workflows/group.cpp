#include "workflows/group.h"

#include "datasets/folder_tree.h"
#include "datasets/label_table.h"
#include "models/features/frozen_features.h"
#include "workflows/grouping/group_folder.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

namespace fs = std::filesystem;

// Names by path.
using GivenLabels = std::map<fs::path, std::string>;

GivenLabels read_given(const fs::path& folder, const fs::path& table, const std::string& encoding) {
  const FolderLayout layout =
      layout_by_table(folder, table, {.kind = TableKind::partial, .encoding = encoding});
  for (const std::string& line : layout.notes) note("{}", line);
  GivenLabels given;
  for (const ImageFile& file : layout.train) given[file.path] = layout.classes[file.label];
  return given;
}

void apply_labels(const GivenLabels& given, Grouping& found) {
  std::map<std::string, int> numbers;
  std::size_t used = 0;
  for (int i = 0; i < found.images.count(); ++i) {
    const auto name = given.find(found.images.files[i].path);
    if (name == given.end()) continue;
    const auto [entry, is_new] = numbers.try_emplace(name->second, numbers.size());
    if (is_new) found.classes.push_back(name->second);
    found.images.labels[i] = entry->second;
    ++used;
  }
  if (used < given.size())
    note("warning: left out {}, for files that are unreadable or not under --data",
         counted(given.size() - used, "label"));
}

std::vector<ImageFile> list_images(const fs::path& folder) {
  const FolderTree tree = FolderTree::scan(folder);
  for (const std::string& line : tree.notes()) note("{}", line);
  std::vector<ImageFile> files = tree.all_images();
  if (files.empty()) throw Error("{}: holds no images", folder.string());
  return files;
}

void check_group_count(int groups, Index images) {
  if (groups > images)
    throw UsageError("--groups {} is more than the {}", groups, counted(images, "image"));
}

// The network is gone again before the points need its memory.
Points read_points(const Settings& settings, Device& device, std::vector<ImageFile> files,
                   Grouping& found) {
  const TrainedModel backbone = load_backbone(settings, device);
  const Shape& image = backbone.network().image();
  found.images = {.height = image.h,
                  .width = image.w,
                  .channels = image.c,
                  .files = std::move(files),
                  .decoding = read_options(settings, device).decoding};
  found.images.labels.assign(found.images.files.size(), -1);
  std::vector<std::string> problems;
  Points features = FrozenFeatures(backbone.model(), feature_node(backbone.network()),
                                   backbone.preprocessing(), {.threads = settings.device.threads})
                        .of(found.images, problems);
  for (const std::string& problem : problems) note("skipped {}", problem);
  if (features.count() == 0)
    throw Error("{}: none of its images can be read", found.folder.string());
  return normalize(std::move(features));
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
  Grouping found{.folder = fs::canonical(options.data), .images = {}};
  std::vector<ImageFile> files = list_images(found.folder);
  check_group_count(request.groups, std::ssize(files));
  const GivenLabels typed = writes && exists(out.questions())
                                ? read_given(found.folder, out.questions(), options.encoding)
                                : GivenLabels();
  GivenLabels given = options.labels.empty()
                          ? GivenLabels()
                          : read_given(found.folder, options.labels, options.encoding);
  given.insert(typed.begin(), typed.end());
  if (!typed.empty())
    note("keeping the {} in {}", counted(typed.size(), "label"), out.questions().string());

  Settings settings = backbone_settings(options.backbone);
  settings.device = options.device;
  check_settings(settings);
  Device device = open_device(settings.device);
  note_device(device);
  const Points points = read_points(settings, device, std::move(files), found);
  check_group_count(request.groups, points.count());
  apply_labels(given, found);
  found.analyze(device, points, request);
  if (std::ssize(found.groups) < request.groups)
    note("warning: the images are too much alike for {} groups", request.groups);
  if (std::ssize(found.questions) < request.questions)
    note("warning: no more than {} left to ask about, beside copies",
         counted(found.questions.size(), "image"));

  std::vector<int> answered;
  for (int i = 0; i < found.images.count(); ++i) {
    if (typed.contains(found.images.files[i].path)) answered.push_back(i);
  }
  if (writes) out.write(found, answered);
  return found;
}

}  // namespace parsimony
