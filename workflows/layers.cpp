#include "workflows/layers.h"

#include "datasets/files/npy.h"
#include "datasets/formats.h"
#include "workflows/data/advice.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"

namespace parsimony {
namespace {

constexpr int default_clusters = 100;

ClustersUsed used(const LayerClusters& clusters) {
  return {clusters.mode, clusters.k, clusters.learned(), clusters.origin()};
}

AtomicFile open_output_of(const LayerOptions& of, const std::filesystem::path& path,
                          const char* suffixes, const char* heading = "") {
  return open_output({of.run.folder, of.images.moved(), heading}, path, suffixes);
}

Labelled read_split(const SavedRun& run, const ImageSource& source, const std::string& out,
                    bool only_warn = false) {
  if (source.split == Split::validation) throw UsageError("this takes the train or the test split");
  // Only a score has no file to write.
  Data data =
      run.selected_data(source.moved(), out.empty() && source.split == Split::test, only_warn);
  if (data.test_left_out > 0) note("left out: {}", as_learnt(data.test_left_out));
  for (const Images* images : {&data.train, &data.validation, &data.test})
    refuse_to_replace(out, images->files);
  if (out.empty() && source.split != Split::test) data.drop_guesses();
  Images& images = source.split == Split::test ? data.test : data.train;
  if (images.count() == 0) throw Error("the run has no test images");
  return {.images = std::move(images),
          .classes = std::move(data.classes),
          .guessed = std::move(data.guessed)};
}

std::optional<LayerClusters> learned_if_wanted(const SavedRun& run, const LayerOptions& of,
                                               int layer) {
  return of.k == 0 && (!of.mode || of.mode == run.usual_mode(layer)) ? run.learned_clusters(layer)
                                                                     : std::nullopt;
}

// On the run's own data, a fresh k-means sees the images that it sees in draw_clusters.
LayerClusters clusters_to_assign(const SavedRun& run, const LayerOptions& of, int layer,
                                 const Images& images) {
  if (std::optional<LayerClusters> learned = learned_if_wanted(run, of, layer))
    return std::move(*learned);
  std::optional<Data> own;
  try {
    if (is_own_data(run, of.images) && of.images.split != Split::validation)
      own = run.selected_data({}, false);
  } catch (const Stopped&) {
    throw;
  } catch (const Error&) {
    note("the data has changed since the run, so k-means sees it as it is now");
  }
  const Images& seen = !own ? images : of.images.split == Split::test ? own->test : own->train;
  const int k =
      of.k > 0 ? of.k : std::min(static_cast<int>(run.record().classes.size()), seen.count());
  return fresh_clusters(run, seen, layer, of.mode.value_or(ClusterMode::sample), k, of.seed);
}

// A cluster from a few images is pure by default, so it counts only as far as it fills its row.
double purity(const ClusterSurvey& cluster) {
  Index commonest = 0;
  for (const auto& [label, rows] : cluster.rows_by_class) commonest = std::max(commonest, rows);
  return static_cast<double>(commonest * std::ssize(cluster.nearest)) /
         static_cast<double>(cluster.size);
}

}  // namespace

ClusterFigureResult draw_clusters(const ClusterFigureOptions& options, const Monitor& monitor) {
  const LayerOptions& of = options.of;
  const OpenRun open(of.run, monitor);
  const SavedRun& run = open.run;
  const int layer = run.layer(of.layer);
  if (std::min(options.rows, options.members) < 1)
    throw UsageError("a figure needs at least one row and one member");
  AtomicFile file = open_output_of(of, options.out, "png|svg|pdf");
  const Images images = read_split(run, of.images, options.out).images;
  std::optional<LayerClusters> clusters = learned_if_wanted(run, of, layer);
  if (!clusters)
    clusters = fresh_clusters(run, images, layer, of.mode.value_or(run.usual_mode(layer)),
                              of.k > 0 ? of.k : default_clusters, of.seed);
  if (options.show != MemberView::patch && clusters->mode != ClusterMode::spatial)
    throw UsageError("--show {} is for spatial clusters, and these are {}",
                     options.show == MemberView::box ? "box" : "map", mode_name(clusters->mode));
  std::vector<ClusterSurvey> found = survey(run, images, {&*clusters}, options.members)[0];
  ClusterFigureResult result{used(*clusters), found.size()};
  if (options.order == ClusterOrder::purest)
    std::ranges::stable_sort(found, std::greater{}, purity);
  found.resize(std::min<std::size_t>(found.size(), options.rows));
  file.write(cluster_figure(run, *clusters, found, images, options.show).encode(options.out));
  file.commit();
  for (const ClusterSurvey& cluster : found) {
    result.rows.push_back({cluster, cluster.dominant_classes(run.record().classes)});
    for (const Member& member : cluster.nearest)
      result.rows.back().paths.push_back(path_of(images, member.image));
  }
  return result;
}

Json NmiResult::to_json() const {
  Json json = {{"nmi", nmi},     {"layer", layer},
               {"clusters", k},  {"split", split_name(split)},
               {"count", count}, {"fitted_on", fitted_on}};
  if (learned_nmi) json["learned_nmi"] = *learned_nmi;
  return json;
}

NmiResult score_nmi(const NmiOptions& options, const Monitor& monitor) {
  const LayerOptions& of = options.of;
  const OpenRun open(of.run, monitor);
  const SavedRun& run = open.run;
  const int layer = run.layer(of.layer);
  if (options.save) run.folder().refuse_foreign_files();
  const Images images = read_split(run, of.images, "").images;
  const LayerClusters fresh = fresh_clusters(run, images, layer, ClusterMode::sample,
                                             of.k > 0 ? of.k : default_clusters, of.seed);
  const std::optional<LayerClusters> learned = run.learned_clusters(layer);
  std::vector<const LayerClusters*> both = {&fresh};
  if (learned) both.push_back(&*learned);
  const auto surveys = survey(run, images, both, 0);
  NmiResult result{nmi_with_classes(surveys[0]),
                   run.network().layers()[layer].name,
                   fresh.k,
                   of.images.split.value_or(Split::train),
                   images.count(),
                   fresh.fitted_on};
  if (learned) {
    result.learned_nmi = nmi_with_classes(surveys[1]);
    result.learned_mode = learned->mode;
  }
  if (options.save) write_atomically(run.folder().nmi(), to_text(result.to_json(), 2) + '\n');
  return result;
}

FeatureResult export_features(const FeatureOptions& options, const Monitor& monitor) {
  const LayerOptions& of = options.of;
  const OpenRun open(of.run, monitor);
  const SavedRun& run = open.run;
  const Layer& layer = run.network().layers()[run.layer(of.layer)];
  const std::filesystem::path table =
      std::filesystem::path(options.out).replace_extension(".rows.csv");
  AtomicFile file = open_output_of(of, options.out, "npy"), rows = open_output_of(of, table, "csv");
  const bool given = !of.images.data.empty();
  const Labelled set = given && !of.images.split && !holds_published_set(of.images.data)
                           ? read_any_images(open, of.images, Split::train, false)
                           : read_split(run, of.images, options.out, given);
  const Images& images = set.images;
  std::string text = csv_line({"path", "label"});
  for (int i = 0; i < images.count(); ++i)
    text += csv_line({csv_path(path_of(images, i)), set.class_of(i)});
  rows.write(csv_file(std::move(text)));
  file.write(npy_header({images.count(), layer.output.size()}));
  extract_features(run.model(), run.on_device(images), layer.node,
                   run.inference(images.count(), "features"), [&](int, Points batch) {
                     if (options.relu) batch = rectified(std::move(batch));
                     file.write({reinterpret_cast<const char*>(batch.values.data()),
                                 sizeof(float) * batch.values.size()});
                   });
  file.commit();
  rows.commit();
  return {images.count(), layer.output.size(), table};
}

AssignResult assign_clusters(const AssignOptions& options, const Monitor& monitor) {
  const LayerOptions& of = options.of;
  const OpenRun open(of.run, monitor);
  const SavedRun& run = open.run;
  const int layer = run.layer(of.layer);
  AtomicFile file = open_output_of(of, options.out, "csv", "path,label,cluster,distance");
  const Labelled set = read_any_images(open, of.images, Split::train, false);
  const Images& images = set.images;
  const LayerClusters clusters = clusters_to_assign(run, of, layer, images);
  const Rows& rows = clusters.image_rows;
  const std::vector<float> centers = clusters.centers.download();
  const auto write_line = [&](std::vector<Json> cells, const Json& row) {
    if (rows.count > 1) cells.push_back(row);
    return csv_line(cells);
  };
  std::string names;
  for (int i = 0; i < images.count(); ++i) names += path_of(images, i) + set.class_of(i);
  if (csv_file(names) != names) file.write(byte_order_mark);
  file.write(write_line({"path", "label", "cluster", "distance"},
                        clusters.mode == ClusterMode::spatial ? "position" : "channel"));
  infer_layer(run.model(), run.on_device(images), layer, run.inference(images.count(), "assigning"),
              [&](const Tensor& y, BatchRange range) {
                const std::vector<int> assigned = clusters.assign(run.device(), y);
                const std::vector<float> values = y.download();
                std::string text;
                for (int row = 0; row < range.count * rows.count; ++row) {
                  double squares = 0;
                  for (int d = 0; d < rows.dim; ++d)
                    squares += std::pow(
                        values[rows.offset(row, d)] - centers[Index{assigned[row]} * rows.dim + d],
                        2);
                  const int image = range.first + row / rows.count;
                  text += write_line({csv_path(path_of(images, image)), set.class_of(image),
                                      assigned[row], std::sqrt(squares)},
                                     row % rows.count);
                }
                file.write(text);
              });
  file.commit();
  return {used(clusters), images.count()};
}

}  // namespace parsimony
