// The paper's Figures 2 and 3: a labelled row of members for each cluster.
#pragma once

#include "workflows/figures/figure.h"
#include "workflows/runs/saved_run.h"

namespace parsimony {

// A spatial member appears as its own patch, as a box on its image, or as a map of its image's
// clusters.
enum class MemberView { patch, box, map };

Figure cluster_figure(const SavedRun& run, const LayerClusters& layer,
                      std::span<const ClusterSurvey> clusters, const Images& images,
                      MemberView show);

}  // namespace parsimony
