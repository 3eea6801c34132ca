// The jobs of workflows/. Each fills in a job's options, and hands its result over.
#include "apps/command_line.h"
#include "apps/inspect_output.h"
#include "python/core/bindings.h"
#include "workflows/embed.h"
#include "workflows/group.h"
#include "workflows/grouping/group_folder.h"
#include "workflows/inspect/any_images.h"
#include "workflows/similar.h"

namespace parsimony {
namespace {

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

std::vector<std::string> strings_of(const Paths& paths) { return {paths.begin(), paths.end()}; }

// As os.fsdecode does, so that Python can open a file whose name is not UTF-8.
nb::object file_name(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

nb::list printable_lines(const std::vector<std::string>& lines) {
  nb::list list;
  for (const std::string& line : lines) list.append(printable(line));
  return list;
}

nb::list image_paths(Watch& watch, const Paths& paths) {
  nb::list names;
  for (const ImageFile& file :
       watch.run([&](const Monitor&) { return files_to_predict(strings_of(paths)); }))
    names.append(file_name(file.path));
  return names;
}

nb::tuple embed_files(Watch& watch, const Paths& paths, const TypedFlags& flags) {
  Embedding result = watch.run([&](const Monitor& monitor) {
    return embed({strings_of(paths), backbone_of(assignments_of(flags)), settings_of(flags).device},
                 monitor);
  });
  return nb::make_tuple(to_array(std::move(result.features)), printable_lines(result.unreadable));
}

// The fields of parsimony.Groups.
nb::dict fields_of(Grouping found, const Path& folder) {
  nb::list paths, classes, duplicates, contradicted;
  std::vector<float> confidence;
  for (int i = 0; i < found.images.count(); ++i) {
    paths.append(file_name(folder / found.path_of(i)));
    const Grouping::Guess guess = found.guesses.empty() ? Grouping::Guess{} : found.guesses[i];
    classes.append(guess.label < 0 ? nb::none() : file_name(found.classes[guess.label]));
    confidence.push_back(guess.confidence);
  }
  for (const std::vector<Grouping::Copy>& copies : found.duplicates) {
    nb::list images;
    for (const Grouping::Copy& copy : copies) images.append(copy.image);
    duplicates.append(images);
  }
  for (const Contradiction& one : found.contradictions) contradicted.append(one.point);
  nb::dict fields;
  fields["paths"] = paths;
  fields["labels"] = to_array(std::move(found.group_of));
  fields["distances"] = to_array(std::move(found.distances));
  fields["features"] = to_array(std::move(found.features));
  fields["classes"] = classes;
  fields["confidence"] = to_array(std::move(confidence));
  fields["ask"] = found.questions;
  fields["outliers"] = found.outliers;
  fields["duplicates"] = duplicates;
  fields["contradicted"] = contradicted;
  return fields;
}

nb::dict group_folder(Watch& watch, const Path& folder, int groups, int ask, const Path& out,
                      const Paths& labels, const std::vector<std::string>& names,
                      const Path& names_init, const Path& sort_into, const TypedFlags& flags) {
  Grouping found = watch.run([&](const Monitor& monitor) {
    const Settings settings = settings_of(flags);
    return group({.data = folder,
                  .backbone = backbone_of(assignments_of(flags)),
                  .out = out,
                  .labels = Tables(labels.begin(), labels.end()),
                  .encoding = settings.data.encoding,
                  .request = {groups, ask, static_cast<std::uint64_t>(settings.seed)},
                  .device = settings.device,
                  .sort_into = sort_into,
                  .names = names,
                  .names_init = names_init},
                 monitor);
  });
  nb::dict fields = fields_of(std::move(found), folder);
  fields["page"] = out.empty() ? nb::none() : file_name(GroupFolder{out}.page());
  return fields;
}

nb::list similar_images(Watch& watch, const Path& folder, const Path& image,
                        const std::string& words, int top, const Path& names_init,
                        const TypedFlags& flags) {
  const std::vector<Match> matches = watch.run([&](const Monitor& monitor) {
    return similar({folder, image, words, top, backbone_of(assignments_of(flags)), names_init,
                    settings_of(flags).device},
                   monitor);
  });
  nb::list pairs;
  for (const Match& one : matches)
    pairs.append(nb::make_tuple(file_name(one.image), one.similarity));
  return pairs;
}

bool is_defect_run(const Path& run) {
  const RunFolder folder{run};
  if (exists(folder.defects())) return true;
  if (!exists(folder.checkpoint()))
    throw UsageError("{} is not a run: it has no {}", run.string(),
                     folder.checkpoint().filename().string());
  return false;
}

// The text of `predict --json`, and a line about each unreadable file.
nb::tuple predict_files(Watch& watch, const Path& run, bool best, const Paths& paths, int top,
                        const std::vector<int>& without, std::optional<double> rate,
                        const Path& out, const Path& sort_into, const TypedFlags& flags) {
  const auto [text, unreadable] = watch.run([&](const Monitor& monitor) {
    const DeviceSettings device = settings_of(flags).device;
    Printout all = is_defect_run(run)
                       ? printout(predict_defects(
                             {run, strings_of(paths), {}, out, rate, device, sort_into}, monitor))
                       : printout(predict({{run, best, device},
                                           strings_of(paths),
                                           top,
                                           without,
                                           out,
                                           rate.value_or(usual_flag_rate),
                                           sort_into},
                                          monitor),
                                  out);
    return std::pair(to_text(std::move(all.json)), std::move(all.unreadable));
  });
  return nb::make_tuple(text, printable_lines(unreadable));
}

}  // namespace

void bind_jobs(nb::module_& module) {
  using namespace nb::literals;
  module.def("image_paths", image_paths);
  module.def("embed", embed_files);
  module.def("group", group_folder);
  module.def("similar", similar_images);
  module.def("is_defect_run", is_defect_run);
  module.def("predict", predict_files, "watch"_a, "run"_a, "best"_a, "paths"_a, "top"_a,
             "without"_a, "rate"_a.none(), "out"_a, "sort_into"_a, "flags"_a);
}

}  // namespace parsimony
