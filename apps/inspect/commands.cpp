#include "apps/inspect/commands.h"

#include "apps/figures/cluster_figure.h"
#include "apps/inspect/any_images.h"
#include "apps/inspect/output.h"
#include "apps/reports/compare.h"
#include "apps/reports/report.h"
#include "apps/reports/table.h"
#include "datasets/files/npy.h"
#include "datasets/formats.h"

namespace parsimony {

static Labelled read_split(const SavedRun& run, const InspectArguments& arguments,
                           bool only_warn = false) {
  Data data = run.read_data({arguments.data, arguments.labels}, only_warn);
  for (const Images* images : {&data.train, &data.validation, &data.test})
    refuse_to_replace(arguments.out, images->files);
  Images& images = arguments.split == "test" ? data.test : data.train;
  if (images.count() == 0) throw Error("the run has no test images");
  return {std::move(images), std::move(data.classes)};
}

void report_command(const InspectArguments& arguments) {
  const RunFolder folder{arguments.run};
  const Settings selection = only_labelled(folder.settings());
  if (arguments.out.empty()) folder.refuse_foreign_files();
  const std::filesystem::path path =
      arguments.out.empty() ? folder.report() : std::filesystem::path(arguments.out);
  AtomicFile file = open_output(arguments, path, "html|htm");
  if (exists(folder.checkpoint())) {
    const OpenRun open(arguments);
    file.write(
        report_html(open.run, select_data(open.run.read_data({arguments.data, arguments.labels}),
                                          selection, open.device)));
  } else {
    file.write(early_report_html(folder));
  }
  file.commit();
  print_result(arguments, {{"report", path.string()}}, printable("report: " + path.string()));
}

void clusters_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const int layer = run.layer(arguments.layer);
  const ClusterMode mode =
      arguments.mode.empty() ? usual_mode(run, layer) : cluster_mode(arguments.mode);
  AtomicFile file = open_output(arguments, arguments.out, "png|svg|pdf");
  const Images images = read_split(run, arguments).images;
  std::optional<LayerClusters> clusters = arguments.clusters == 0 && mode == usual_mode(run, layer)
                                              ? learned_clusters(run, layer)
                                              : std::nullopt;
  if (!clusters) {
    clusters =
        fresh_clusters(run, images, layer, mode,
                       arguments.clusters > 0 ? arguments.clusters : default_clusters, open.seed());
  }
  if (arguments.show != "patch" && clusters->mode != ClusterMode::spatial)
    throw UsageError("--show {} is for spatial clusters, and these are {}", arguments.show,
                     mode_name(clusters->mode));
  std::vector<ClusterSurvey> found = survey(run, images, {&*clusters}, arguments.members)[0];
  const std::size_t in_use = found.size();
  if (arguments.order == "purest") {
    // A cluster from a few images is pure by default, so it counts only as far as it fills its row.
    std::ranges::stable_sort(found, std::greater{}, [&](const ClusterSurvey& cluster) {
      Index commonest = 0;
      for (const auto& [label, rows] : cluster.rows_by_class) commonest = std::max(commonest, rows);
      return static_cast<double>(commonest * std::ssize(cluster.nearest)) /
             static_cast<double>(cluster.size);
    });
  }
  found.resize(std::min<std::size_t>(in_use, arguments.rows));
  file.write(cluster_figure(run, *clusters, found, images, arguments.show).encode(arguments.out));
  file.commit();

  Json rows = Json::array();
  std::string text = printable(fmt::format("{}: the {} {} of {} {} clusters in use, from {}",
                                           arguments.out, found.size(), arguments.order, in_use,
                                           mode_name(clusters->mode), clusters->origin()));
  for (const ClusterSurvey& cluster : found) {
    const std::string classes = cluster.dominant_classes(run.record().classes);
    rows.push_back({{"cluster", cluster.number},
                    {"size", cluster.size},
                    {"classes", classes},
                    {"members", Json::array()}});
    for (const Member& member : cluster.nearest)
      rows.back()["members"].push_back({{"image", member.image},
                                        {"path", path_of(images, member.image)},
                                        {"row", member.row},
                                        {"distance", member.distance}});
    text += fmt::format("\ncluster {:>3}: {:>8} rows; {}", cluster.number, cluster.size,
                        printable(classes));
  }
  print_result(arguments,
               {{"out", arguments.out},
                {"mode", mode_name(clusters->mode)},
                {"learned", clusters->learned()},
                {"in_use", in_use},
                {"clusters", rows}},
               text);
}

void nmi_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const int layer = run.layer(arguments.layer);
  if (arguments.save) run.folder().refuse_foreign_files();
  const Images images = read_split(run, arguments).images;
  const LayerClusters fresh =
      fresh_clusters(run, images, layer, ClusterMode::sample,
                     arguments.clusters > 0 ? arguments.clusters : default_clusters, open.seed());
  const std::optional<LayerClusters> learned = learned_clusters(run, layer);
  std::vector<const LayerClusters*> both = {&fresh};
  if (learned) both.push_back(&*learned);
  const auto surveys = survey(run, images, both, 0);

  const std::string& name = run.network().layers()[layer].name;
  Json result = {{"nmi", nmi_with_classes(surveys[0])},
                 {"layer", name},
                 {"clusters", fresh.k},
                 {"split", arguments.split_or("train")},
                 {"count", images.count()},
                 {"fitted_on", fresh.fitted_on}};
  std::string text = fmt::format("NMI of {} on {} {} images: {:.4f} (K = {}, {})", name,
                                 images.count(), arguments.split_or("train"),
                                 nmi_with_classes(surveys[0]), fresh.k, fresh.origin());
  if (learned) {
    result["learned_nmi"] = nmi_with_classes(surveys[1]);
    text += fmt::format("\nNMI of the learned {} centres: {:.4f}", mode_name(learned->mode),
                        nmi_with_classes(surveys[1]));
  }
  if (arguments.save) write_atomically(run.folder().nmi(), to_text(result, 2) + '\n');
  print_result(arguments, result, text);
}

void features_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const int layer = open.run.layer(arguments.layer);
  const std::filesystem::path table =
      std::filesystem::path(arguments.out).replace_extension(".rows.csv");
  AtomicFile file = open_output(arguments, arguments.out, "npy"),
             rows = open_output(arguments, table, "csv");
  const bool given = !arguments.data.empty();
  const Labelled set = given && arguments.split.empty() && !holds_published_set(arguments.data)
                           ? read_any_images(open, arguments, "train", false)
                           : read_split(open.run, arguments, given);
  const Images& images = set.images;
  std::string text = csv_line({"path", "label"});
  for (int i = 0; i < images.count(); ++i)
    text += csv_line({csv_path(path_of(images, i)), set.class_of(i)});
  rows.write(text);
  const Index columns = open.run.network().layers()[layer].output.size();
  file.write(npy_header(images.count(), columns));
  open.run.for_each_feature_batch(
      images, layer, arguments.relu, [&](std::span<const float> values) {
        file.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
      });
  file.commit();
  rows.commit();
  print_result(arguments,
               {{"out", arguments.out},
                {"rows", images.count()},
                {"columns", columns},
                {"table", table.string()}},
               printable(fmt::format("{}: {} x {}; each row's path and label are in {}",
                                     arguments.out, images.count(), columns, table.string())));
}

void compare_command(const InspectArguments& arguments) {
  const std::vector<std::string> folders = run_folders(arguments.paths);
  check_output(arguments, arguments.out, "html|htm");
  write_atomically(arguments.out, comparison_html(folders));
  print_result(arguments, {{"out", arguments.out}}, printable("comparison: " + arguments.out));
}

void table_command(const InspectArguments& arguments) {
  const Comparison comparison = compare_runs(run_folders(arguments.paths));
  fmt::print("{}", format_comparison(comparison, arguments.json ? "json" : arguments.format));
}

}  // namespace parsimony
