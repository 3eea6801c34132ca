// A layer's centres, learned or found by k-means, and the rows that fall to each.
#pragma once

#include "engine/clustering/clusters.h"
#include "models/features/trained_model.h"

namespace parsimony {

struct LayerClusters {
  int layer;
  ClusterMode mode;
  Rows image_rows;
  int k;
  Buffer<float> centers;
  int fitted_on = 0;  // images; 0 for learned centres

  bool learned() const { return fitted_on == 0; }
  std::string origin() const {
    return learned() ? "the learned centres" : fmt::format("k-means on {} images", fitted_on);
  }
  // The label of each row of a batch.
  std::vector<int> assign(Device& device, const Tensor& y) const;
};

struct FitOptions {
  int k;
  Index max_bytes;  // of activations; beyond that, k-means sees a random part of the images
  int iterations;
  std::uint64_t seed = 0;
};
LayerClusters fit_clusters(const TrainedModel& trained, const Images& images, int layer,
                           ClusterMode mode, const FitOptions& options);

// The same clusters for every command that is given these images, K and seed.
LayerClusters fresh_clusters(const TrainedModel& trained, const Images& images, int layer,
                             ClusterMode mode, int k, std::uint64_t seed);

struct Member {
  int image, row;  // the row's number within its image
  float distance;
  std::vector<float> map = {};  // a channel's values
};

struct ClusterSurvey {
  int number = 0;
  Index size = 0;
  std::map<int, Index> rows_by_class = {};
  std::vector<Member> nearest = {};  // nearest first, one per image at most

  std::string dominant_classes(const std::vector<std::string>& names, std::size_t most = 2) const;
};

// One pass over the images. For each of `layers`: its clusters that have rows, largest first.
std::vector<std::vector<ClusterSurvey>> survey(const TrainedModel& trained, const Images& images,
                                               const std::vector<const LayerClusters*>& layers,
                                               int members);

// Each row takes its image's class.
double nmi_with_classes(const std::vector<ClusterSurvey>& clusters);

// The score when every row of the layer is replaced by its centre.
Evaluation evaluate_quantized(const TrainedModel& trained, const ImageSet& images,
                              const LayerClusters& clusters);

}  // namespace parsimony
