#include "models/fitted/scoring_sheet.h"

#include <numeric>

namespace parsimony {

static std::vector<float> of_last_layer(const TrainedModel& trained, const char* part) {
  return trained.model().parameter(trained.network().layers().back().name + part).download();
}

ScoringSheet::ScoringSheet(const TrainedModel& trained, const LayerClusters& clusters)
    : trained_(trained),
      clusters_(clusters),
      classifier_{clusters.image_rows.dim, of_last_layer(trained, ".weight")},
      centers_{clusters.image_rows.dim, clusters.centers.download()},
      weights_(Points::zeros(clusters.k, classifier_.count())),
      bias_(of_last_layer(trained, ".bias")) {
  for (int id = 0; id < clusters.k; ++id) {
    for (int label = 0; label < classes(); ++label)
      weights_[id][label] = dot(centers_[id], classifier_[label]);
  }
}

double ScoringSheet::evidence(const ClusterSurvey& cluster, int label, Index rows_of_class) const {
  const auto rows = cluster.rows_by_class.find(label);
  if (rows == cluster.rows_by_class.end()) return 0;
  const std::span<const float> all = weights_[cluster.number];
  return (all[label] - std::reduce(all.begin(), all.end(), 0.0) / classes()) * rows->second /
         rows_of_class;
}

void ScoringSheet::sort_by_evidence(std::vector<ClusterSurvey>& clusters) const {
  std::map<int, Index> rows_by_class;
  for (const ClusterSurvey& cluster : clusters) {
    for (const auto& [label, rows] : cluster.rows_by_class) rows_by_class[label] += rows;
  }
  std::vector<double> totals(clusters_.k);
  for (const ClusterSurvey& cluster : clusters) {
    for (const auto& [label, rows] : cluster.rows_by_class)
      totals[cluster.number] += evidence(cluster, label, rows_by_class[label]);
  }
  std::ranges::stable_sort(clusters, std::greater{},
                           [&](const ClusterSurvey& cluster) { return totals[cluster.number]; });
}

std::vector<float> ScoringSheet::logits_of_centers(std::span<const int> ids) const {
  Points logits{classes(), bias_};
  for (const int id : ids) logits.add_to(0, weights_[id], 1.0F / ids.size());
  return logits.values;
}

Inference ScoringSheet::without(const std::set<int>& off, int images, std::vector<int>& ids) const {
  const int positions = clusters_.image_rows.count, last = trained_.network().layer_count() - 1;
  Inference inference = trained_.inference(images);
  inference.observed = [=, this](int layer) {
    return layer == clusters_.layer || (layer == last && !off.empty());
  };
  // `removed` is each image's part of the mean that comes from those concepts.
  inference.observe = [=, this, &ids, removed = Points{1}](int layer, const Tensor& y,
                                                           BatchRange range) mutable {
    if (layer == last) {
      Points logits{classes(), y.download()};
      for (int i = 0; i < range.count; ++i) {
        for (int label = 0; label < classes(); ++label)
          logits[i][label] -= dot(removed[i], classifier_[label]);
      }
      y.upload(logits.values);
      return true;
    }
    ids = clusters_.assign(trained_.device(), y);
    if (off.empty()) return true;
    const Points rows{centers_.dim, y.download()};
    removed = Points::zeros(y.shape().n, rows.dim);
    for (int row = 0; row < rows.count(); ++row) {
      if (off.contains(ids[row]))
        removed.add_to(row / positions, trained_.through_centers() ? centers_[ids[row]] : rows[row],
                       1.0F / positions);
    }
    return true;
  };
  return inference;
}

}  // namespace parsimony
