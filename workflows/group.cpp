#include "workflows/group.h"

#include <fmt/ranges.h>

#include "datasets/label_table.h"
#include "models/fitted/spreading.h"
#include "workflows/grouping/file_features.h"
#include "workflows/grouping/given_labels.h"
#include "workflows/grouping/group_folder.h"
#include "workflows/naming/guess_names.h"
#include "workflows/runs/duration.h"
#include "workflows/runs/earlier_groups.h"
#include "workflows/runs/setup.h"
#include "workflows/sorting/sort_into.h"

namespace parsimony {
namespace {

namespace fs = std::filesystem;

void note_skipped(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) note("skipped {}", problem);
}

void check_group_count(int groups, Index images) {
  if (groups > images)
    throw UsageError("--groups {} is more than the {}", groups, counted(images, "image"));
}

void spread_labels(Device& device, const std::map<int, int>& from_table, Grouping& found) {
  if (found.classes.size() == 1)
    note("warning: only '{}' has labels, so whatever is at all like it gets that class",
         found.classes[0]);
  Labels known = found.images.labels;
  std::vector<int> unknown = found.skipped;
  for (const auto& [image, label] : from_table)
    label < 0 ? unknown.push_back(image) : void(known[image] = label);
  const Spread spread = Spreading(device, found.features).with_confidences(known, unknown);
  for (int i = 0; i < found.images.count(); ++i)
    found.guesses.push_back(
        {spread.labels[i], from_table.contains(i) ? 0.5F : spread.confidences[i]});
}

// By class if there are any, and otherwise by group.
void sort_images(const Grouping& found, const Sorting& sorting) {
  std::vector<ImageFile> files = found.images.files;
  for (int i = 0; i < found.images.count(); ++i)
    files[i].label = found.guesses.empty() ? found.group_of[i] : found.guesses[i].label;
  std::vector<std::string> groups(found.groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i)
    groups[i] = fmt::format("group-{:0{}}", i, std::to_string(groups.size() - 1).size());
  sorting.copy(files, found.guesses.empty() ? groups : found.classes);
}

}  // namespace

Grouping group(const GroupOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  Grouping::Request request = options.request;
  if (request.groups < 0 || std::max(request.groups, request.questions) > max_groups)
    throw UsageError("there can be from 1 to {} groups, and as many questions", max_groups);
  if (!fs::is_directory(options.data)) throw Error("{}: no such folder", options.data);
  const GroupFolder out{options.out};
  const bool writes = !options.out.empty();
  if (writes) out.check();
  const Sorting sorting{options.sort_into, {options.data}};
  const bool sorts = !options.sort_into.empty();
  if (sorts) sorting.check();
  const std::vector<ClassName> names = class_names(options.names);
  if (names.empty() && !options.names_init.empty()) throw UsageError("--names-init needs --names");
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
  const GivenLabels given(options.labels, found.folder, options.encoding);
  if (sorts && writes && names.empty() && !given.has_guesses() && exists(out.named()) &&
      holds_guesses({out.named()}, options.encoding))
    throw UsageError(
        "{} has guesses from names, which this would sort without. To use them, give --names "
        "again, "
        "or that file as --labels too; to do without them, give another --out",
        out.named().string());

  Device device = open_device(settings.device);
  note_device(device);
  std::optional<NameGuesser> guesser;
  if (!names.empty()) guesser.emplace(names, options.names_init, device, settings.device);
  note_duration(settings, device, files, 1,
                names.empty() ? 0 : most_flops_for_names(std::ssize(files)));
  FileFeatures read = features_of_files(settings, device, files);
  note_skipped(read.unreadable);
  if (read.rows.count() == 0)
    throw Error("{}: none of its images can be read", found.folder.string());
  found.images = std::move(read.images);
  found.features = std::move(read.rows);
  const Points points = normalize(found.features);
  check_group_count(request.groups, points.count());
  given.apply(answers(), found);
  found.skipped = given.skipped_in(found);
  // Whoever sorts by labels has done with answering. The skipped rows stay, or the same command
  // would sort otherwise the next time.
  const bool is_done = sorts && !found.classes.empty() && request.questions < 0;
  if (is_done) request.questions = 0;
  found.analyze(device, points, request);
  if (is_done) found.questions = found.skipped;
  if (guesser) {
    guesser->guess(request.seed, found);
  } else if (const std::map<int, int> from_table = given.guesses_in(found);
             !found.classes.empty()) {
    spread_labels(device, from_table, found);
  }
  if (std::ssize(found.groups) < request.groups)
    note("warning: the images are too much alike for {} groups", request.groups);
  if (std::ssize(found.questions) < request.questions)
    note("warning: no more than {} left to ask about, beside copies",
         counted(found.questions.size(), "image"));

  if (writes) out.write(found, answers, options.labels, !names.empty());
  if (sorts) sort_images(found, sorting);
  if (writes && given.has_labels() && !is_done)
    note(
        "the page saves old and new labels together, but ask.csv has only its own: if you fill "
        "that in, train with --labels {} as well",
        fmt::join(options.labels, " --labels "));
  return found;
}

}  // namespace parsimony
