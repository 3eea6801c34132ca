// Groups a folder of images that have no labels, and chooses a few of them to label.
#include "apps/grouping/backbone.h"
#include "apps/grouping/group_folder.h"
#include "apps/runs/setup.h"
#include "apps/settings/command_line.h"
#include "datasets/folder_tree.h"
#include "datasets/label_table.h"

namespace parsimony {
namespace {

namespace fs = std::filesystem;

struct GroupArguments {
  std::string data, labels, out;
  Grouping::Request request;
  Assignments flags;
  bool json = false;
};

// Names by path.
using GivenLabels = std::map<fs::path, std::string>;

GivenLabels read_given(const fs::path& folder, const fs::path& table) {
  const FolderLayout layout = layout_by_table(folder, table, {}, TableKind::partial);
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
  const Backbone backbone(settings, device);
  found.images = backbone.listing(std::move(files));
  std::vector<std::string> problems;
  Points features = backbone.features().of(found.images, problems);
  for (const std::string& problem : problems) note("skipped {}", problem);
  if (features.count() == 0)
    throw Error("{}: none of its images can be read", found.folder.string());
  return directions_of(std::move(features));
}

void print_grouping(const Grouping& found, const GroupFolder& out,
                    const GroupArguments& arguments) {
  if (std::ssize(found.groups) < arguments.request.groups)
    note("warning: the images are too much alike for {} groups", arguments.request.groups);
  if (std::ssize(found.questions) < arguments.request.questions)
    note("warning: no more than {} left to ask about, beside copies",
         counted(found.questions.size(), "image"));
  if (arguments.json) {
    return fmt::print("{}\n", to_text({{"images", found.images.count()},
                                       {"groups", found.groups.size()},
                                       {"asked", found.questions.size()},
                                       {"duplicate_sets", found.duplicates.size()},
                                       {"contradicted", found.contradictions.size()},
                                       {"page", out.page().string()}}));
  }
  fmt::print("groups: {}\nduplicates: {}\n", found.about_groups(),
             counted(found.duplicates.size(), "set"));
  if (!found.classes.empty())
    fmt::print("contradicted by their neighbours: {}\n",
               counted(found.contradictions.size(), "label"));
  for (const auto& [image, rival] :
       std::span(found.contradictions)
           .first(std::min<std::size_t>(20, found.contradictions.size())))
    fmt::print("  {}\n", printable(fmt::format("{}: {}, among {}", found.path_of(image),
                                               found.label_of(image), found.classes[rival])));
  fmt::print("to label: {}, in {} or in ask.csv beside it\n",
             counted(found.questions.size(), "image"), printable(out.page()));
}

void group_images(GroupArguments arguments) {
  if (!fs::is_directory(arguments.data)) throw Error("{}: no such folder", arguments.data);
  const GroupFolder out{arguments.out};
  out.check();
  Grouping found{.folder = fs::canonical(arguments.data), .images = {}};
  std::vector<ImageFile> files = list_images(found.folder);
  check_group_count(arguments.request.groups, std::ssize(files));
  const GivenLabels typed =
      exists(out.questions()) ? read_given(found.folder, out.questions()) : GivenLabels();
  GivenLabels given =
      arguments.labels.empty() ? GivenLabels() : read_given(found.folder, arguments.labels);
  given.insert(typed.begin(), typed.end());
  if (!typed.empty())
    note("keeping the {} in {}", counted(typed.size(), "label"), out.questions().string());

  const Settings settings = backbone_settings(arguments.flags);
  Device device = open_device(settings);
  note_device(device);
  const Points points = read_points(settings, device, std::move(files), found);
  check_group_count(arguments.request.groups, points.count());
  apply_labels(given, found);
  arguments.request.seed = settings.seed;
  found.analyse(device, points, arguments.request);

  std::vector<int> answered;
  for (int i = 0; i < found.images.count(); ++i) {
    if (typed.contains(found.images.files[i].path)) answered.push_back(i);
  }
  out.write(found, answered);
  print_grouping(found, out, arguments);
}

}  // namespace
}  // namespace parsimony

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Groups images that have no labels, and chooses a few of them to label.",
               "parsimony-group");
  describe(
      app,
      R"(  parsimony-group --data photos --init data/dinov2-small.safetensors --ask 60 --out runs/groups
  parsimony-group --data photos --init runs/mine --labels labels.csv --ask 20 --out runs/more)");
  GroupArguments a;
  app.add_option("--data", a.data, "Every image under this folder; the folders' names are ignored")
      ->type_name("DIR")
      ->required();
  app.add_option("--out", a.out, "The folder for index.html and the tables")
      ->type_name("DIR")
      ->required();
  app.add_option("--groups", a.request.groups, "How many; by default the silhouette decides")
      ->check(CLI::Range(1, max_groups));
  app.add_option("--ask", a.request.questions,
                 "How many images to label; by default two a group, and at least 20")
      ->check(CLI::Range(0, max_groups));
  app.add_option("--labels", a.labels, "The labels so far: check them, and ask about the rest")
      ->type_name("FILE.csv");
  app.add_flag("--json", a.json, "Print the results as JSON");
  for (const auto& [name, help] :
       {std::pair{"init", "Pretrained weights, or a run's folder or checkpoint"},
        {"model", "The network; by default the checkpoint's, or else dinov2-small"},
        {"seed", "Decides the samples that are drawn from over 2,048 images"}}) {
    Setting setting = *find_setting(name);
    setting.help = help;
    setting.group = "Model";
    add_flag(app, setting, a.flags);
  }
  for (const char* name : {"image-size", "fit", "bit-depth"})
    add_flag(app, *find_setting(name), a.flags);
  add_device_flags(app, a.flags);
  return run_command(app, argc, argv, [&] { group_images(a); });
}
