// The report's pictures of clusters, with those that bear on the classes first.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

Json cluster_section(const SavedRun& run, const std::vector<LayerClusters>& layers,
                     const Images& sample, int cell_side);

}  // namespace parsimony
