#include "apps/inspect/commands.h"

#include <numeric>
#include <regex>

#include "apps/inspect/pictures.h"
#include "apps/inspect/report.h"
#include "apps/inspect/table.h"
#include "datasets/image_files.h"
#include "datasets/npy.h"
#include "engine/atomic_file.h"

namespace parsimony {
namespace {

constexpr int default_clusters = 100;

struct OpenRun {
  Settings settings;
  Device device;
  SavedRun run;

  explicit OpenRun(const InspectArguments& arguments)
      : settings(with_assignments({}, arguments.settings)),
        device(open_device(settings)),
        run({arguments.run}, device) {}
};

Images read_split(const SavedRun& run, const InspectArguments& arguments, bool only_warn = false) {
  Data data = run.read_data(arguments.data, only_warn);
  return std::move(arguments.split == "train" ? data.train : data.test);
}

// Opened before the work, so that a bad path is found at once.
AtomicFile open_output(const SavedRun& run, const std::filesystem::path& path,
                       const std::string& suffixes) {
  static const std::regex known(
      R"(\.(png|jpe?g|gif|webp|tiff?|bmp|svg|pdf|eps|html?|md|txt|csv|tsv|xlsx|json|npy|npz|pt|mat|h5))",
      std::regex::icase);
  if (const std::string suffix = path.extension();
      std::regex_match(suffix, known) &&
      !std::regex_match(suffix, std::regex("\\.(" + suffixes + ")", std::regex::icase)))
    throw UsageError("--out {}: this command writes {}, not {}", path.string(), suffixes,
                     suffix.substr(1));
  const RunFolder& folder = run.folder();
  for (const std::filesystem::path& own :
       {folder.config(), folder.metrics(), folder.summary(), folder.checkpoint()}) {
    if (exists(path) && exists(own) && equivalent(path, own))
      throw UsageError("--out {} is one of the run's own files", path.string());
  }
  if (path.has_parent_path()) create_directories(path.parent_path());
  return AtomicFile(path);
}

void print_result(const InspectArguments& arguments, const Json& json, const std::string& text) {
  fmt::print("{}\n", arguments.json ? to_text(json) : text);
}

std::vector<double> softmax(std::span<const float> logits) {
  const float top = std::ranges::max(logits);
  std::vector<double> odds;
  for (const float logit : logits) odds.push_back(std::exp(double{logit} - top));
  const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
  for (double& value : odds) value /= total;
  return odds;
}

}  // namespace

void report_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const std::filesystem::path path =
      arguments.out.empty() ? open.run.folder().report() : std::filesystem::path(arguments.out);
  if (arguments.out.empty()) open.run.folder().refuse_foreign_files();
  AtomicFile file = open_output(open.run, path, "html|htm");
  Settings selection = open.run.settings();
  selection.unlabeled.clear();
  file.write(report_html(open.run,
                         select_data(open.run.read_data(arguments.data), selection, open.device)));
  file.commit();
  print_result(arguments, {{"report", path.string()}}, printable("report: " + path.string()));
}

void clusters_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const int layer = run.layer(arguments.layer);
  const ClusterMode mode =
      arguments.mode.empty() ? usual_mode(run, layer) : cluster_mode(arguments.mode);
  AtomicFile file = open_output(run, arguments.out, "png");
  const Images images = read_split(run, arguments);
  std::optional<LayerClusters> clusters = arguments.clusters == 0 && mode == usual_mode(run, layer)
                                              ? learned_clusters(run, layer)
                                              : std::nullopt;
  if (!clusters) {
    clusters = fit_clusters(run, images, layer, mode,
                            {arguments.clusters > 0 ? arguments.clusters : default_clusters,
                             64 << 20, 100, static_cast<std::uint64_t>(open.settings.seed)});
  }
  std::vector<ClusterSurvey> found = survey(run, images, {&*clusters}, arguments.members)[0];
  const std::size_t in_use = found.size();
  found.resize(std::min<std::size_t>(in_use, arguments.rows));
  file.write(encode_png(draw_clusters(run.network(), *clusters, found, images, arguments.members)));
  file.commit();

  Json rows = Json::array();
  std::string text =
      printable(fmt::format("{}: the {} largest of {} {} clusters in use, from {}", arguments.out,
                            found.size(), in_use, mode_name(clusters->mode), clusters->origin()));
  for (const ClusterSurvey& cluster : found) {
    const std::string classes = cluster.dominant_classes(run.record().classes);
    rows.push_back({{"cluster", cluster.number},
                    {"size", cluster.size},
                    {"classes", classes},
                    {"members", Json::array()}});
    for (const Member& member : cluster.nearest)
      rows.back()["members"].push_back(
          {{"image", member.image}, {"row", member.row}, {"distance", member.distance}});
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
  const Images images = read_split(run, arguments);
  const LayerClusters fresh =
      fit_clusters(run, images, layer, ClusterMode::sample,
                   {arguments.clusters > 0 ? arguments.clusters : default_clusters, 256 << 20, 100,
                    static_cast<std::uint64_t>(open.settings.seed)});
  const std::optional<LayerClusters> learned = learned_clusters(run, layer);
  std::vector<const LayerClusters*> both = {&fresh};
  if (learned) both.push_back(&*learned);
  const auto surveys = survey(run, images, both, 0);

  const std::string& name = run.network().layers()[layer].name;
  Json result = {{"nmi", nmi_with_classes(surveys[0])},
                 {"layer", name},
                 {"clusters", fresh.k},
                 {"split", arguments.split},
                 {"count", images.count()},
                 {"fitted_on", fresh.fitted_on}};
  std::string text =
      fmt::format("NMI of {} on {} {} images: {:.4f} (K = {}, {})", name, images.count(),
                  arguments.split, nmi_with_classes(surveys[0]), fresh.k, fresh.origin());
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
  AtomicFile file = open_output(open.run, arguments.out, "npy");
  const Images images = read_split(open.run, arguments, !arguments.data.empty());
  const Index columns = open.run.network().layers()[layer].output.size();
  file.write(npy_header(images.count(), columns));
  open.run.for_each_feature_batch(
      images, layer, arguments.relu, [&](std::span<const float> values) {
        file.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
      });
  file.commit();
  print_result(arguments, {{"out", arguments.out}, {"rows", images.count()}, {"columns", columns}},
               fmt::format("{}: {} x {}", printable(arguments.out), images.count(), columns));
}

void predict_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  if (run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which predicts no classes", arguments.run);
  std::vector<ImageFile> files;
  for (const std::string& path : arguments.paths) files.push_back({path});
  const Shape& image = run.record().image;
  const std::vector<std::string>& classes = run.record().classes;
  const Images images =
      decode_images(files, {image.h, image.w, image.c}, read_options(open.settings, open.device));

  Json results = Json::array();
  std::string text;
  run.for_each_feature_batch(
      images, run.network().layer_count() - 1, false, [&](std::span<const float> logits) {
        for (; !logits.empty(); logits = logits.subspan(classes.size())) {
          const std::vector<double> probabilities = softmax(logits.first(classes.size()));
          std::vector<int> order(classes.size());
          std::iota(order.begin(), order.end(), 0);
          std::ranges::stable_sort(order, std::greater{},
                                   [&](int label) { return probabilities[label]; });
          order.resize(std::min<std::size_t>(order.size(), arguments.top));
          const std::string& path = arguments.paths[results.size()];
          results.push_back({{"image", path}, {"top", Json::array()}});
          text += (text.empty() ? "" : "\n") + printable(path);
          for (const int label : order) {
            results.back()["top"].push_back({{"class", classes[label]},
                                             {"label", label},
                                             {"probability", probabilities[label]}});
            text += fmt::format("\n  {:5.1f}%  {}", 100 * probabilities[label],
                                printable(classes[label]));
          }
        }
      });
  print_result(arguments, results, text);
}

void table_command(const InspectArguments& arguments) {
  const Comparison comparison = compare_runs(arguments.paths);
  fmt::print("{}", format_comparison(comparison, arguments.json ? "json" : arguments.format));
}

}  // namespace parsimony
