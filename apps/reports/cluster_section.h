// The report's pictures of clusters, with those that bear on the classes first.
#pragma once

#include "apps/figures/layer_clusters.h"

namespace parsimony {

std::string cluster_section(const SavedRun& run, const std::vector<LayerClusters>& layers,
                            const Images& sample, int cell_side);

}  // namespace parsimony
