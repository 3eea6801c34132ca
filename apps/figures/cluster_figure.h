// The paper's Figures 2 and 3: a labelled row of members for each cluster.
#pragma once

#include "apps/figures/figure.h"
#include "apps/figures/layer_clusters.h"

namespace parsimony {

// `show` is how a spatial member appears: as a "patch", a "box" or a "map".
Figure cluster_figure(const SavedRun& run, const LayerClusters& layer,
                      std::span<const ClusterSurvey> clusters, const Images& images,
                      const std::string& show);

}  // namespace parsimony
