#include "workflows/reports/cluster_section.h"

#include "datasets/files/in_parallel.h"
#include "engine/training/through_centers.h"
#include "models/fitted/scoring_sheet.h"
#include "workflows/figures/html.h"
#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

constexpr int clusters_shown = 8, members_shown = 10;

bool are_concepts(const SavedRun& run, const LayerClusters& clusters) try {
  return clusters.mode == ClusterMode::spatial &&
         clusters.layer == mean_head_of(run.network()).layer;
} catch (const Error&) {
  return false;
}

// By each cluster's term in the mutual information of clusters and classes.
void sort_by_information(std::vector<ClusterSurvey>& clusters, const Images& sample) {
  std::map<int, double> prior;
  for (const int label : sample.labels) prior[label] += 1.0 / sample.count();
  std::map<int, double> information;
  for (const ClusterSurvey& cluster : clusters) {
    for (const auto& [label, rows] : cluster.rows_by_class)
      information[cluster.number] += rows * std::log(rows / (cluster.size * prior[label]));
  }
  std::ranges::stable_sort(clusters, std::greater{}, [&](const ClusterSurvey& cluster) {
    return information[cluster.number];
  });
}

Json layer_pictures(const SavedRun& run, const LayerClusters& of,
                    std::vector<ClusterSurvey> clusters, const Images& sample, int side) {
  const Layer& layer = run.network().layers()[of.layer];
  const bool concepts = are_concepts(run, of);
  concepts ? ScoringSheet(run, of).sort_by_evidence(clusters)
           : sort_by_information(clusters, sample);
  Json values = {
      {"name", layer.name},         {"in_use", clusters.size()}, {"k", of.k},
      {"mode", mode_name(of.mode)}, {"origin", of.origin()},     {"are_concepts", concepts}};
  clusters.resize(std::min<std::size_t>(clusters_shown, clusters.size()));
  for (const ClusterSurvey& cluster : clusters) {
    std::vector<Images> cells(cluster.nearest.size());
    in_parallel(cells.size(), {}, [&](int i) {
      cells[i] = draw_member(layer, of.mode, cluster.nearest[i], sample, side);
    });
    values["shown"].push_back(
        {{"picture", html::image(in_a_row(cells, members_shown),
                                 fmt::format("{}, cluster {}", layer.name, cluster.number))},
         {"size", counted(cluster.size, of.mode == ClusterMode::sample ? "image" : "row")},
         {"classes", cluster.dominant_classes(run.record().classes)}});
  }
  return values;
}

}  // namespace

Json cluster_section(const SavedRun& run, const std::vector<LayerClusters>& layers,
                     const Images& sample, int cell_side) {
  std::vector<const LayerClusters*> all(layers.size());
  std::ranges::transform(layers, all.begin(),
                         [](const LayerClusters& clusters) { return &clusters; });
  std::stable_partition(all.begin(), all.end(),
                        [&](const LayerClusters* one) { return are_concepts(run, *one); });
  const auto surveys = survey(run, sample, all, members_shown);
  Json values = {{"count", sample.count()}};
  for (std::size_t i = 0; i < all.size(); ++i)
    values["layers"].push_back(layer_pictures(run, *all[i], surveys[i], sample, cell_side));
  return values;
}

}  // namespace parsimony
