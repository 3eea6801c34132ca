// A classifier that reads a mean over P positions has the logit b + sum_p w . x_p / P. With each
// position's centre in its place that is b + sum_k share_k (w . centre_k): a weight for each
// concept, which is a spatial cluster, and class. What the centres miss is the remainder.
#pragma once

#include <set>

#include "models/fitted/layer_clusters.h"

namespace parsimony {

class ScoringSheet {
 public:
  // `clusters` are of the layer that the classifier averages. Both must outlive this.
  ScoringSheet(const TrainedModel& trained, const LayerClusters& clusters);

  const TrainedModel& trained() const { return trained_; }
  int positions() const { return clusters_.image_rows.count; }
  int classes() const { return weights_.dim; }
  float bias(int label) const { return bias_[label]; }
  float weight(int id, int label) const { return weights_[id][label]; }

  // How far the concept lifts a class above the mean class, in that class's mean image.
  double evidence(const ClusterSurvey& cluster, int label, Index rows_of_class) const;
  // The most evidence first, for all classes together.
  void sort_by_evidence(std::vector<ClusterSurvey>& clusters) const;

  // From an image's positions' concepts.
  std::vector<float> logits_of_centers(std::span<const int> ids) const;

  // An inference in which the positions of the concepts that are `off` add nothing to any logit.
  // Each batch's concepts are in `ids` by the time that its logits are consumed.
  Inference without(const std::set<int>& off, int images, std::vector<int>& ids) const;

 private:
  const TrainedModel& trained_;
  const LayerClusters& clusters_;
  Points classifier_, centers_, weights_;  // a row for each class; for each concept; and again
  std::vector<float> bias_;
};

}  // namespace parsimony
