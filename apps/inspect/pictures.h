// The paper's Figures 2 and 3, and an autoencoder's reconstructions.
#pragma once

#include "apps/inspect/layer_clusters.h"

namespace parsimony {

// One row per cluster. A member is its whole image (sample), its receptive field cut at the
// image's border (spatial), or its map laid over the image (channel).
Images draw_clusters(const Network& network, const LayerClusters& layer,
                     std::span<const ClusterSurvey> clusters, const Images& images, int members);

// The images in one row, and what the network makes of them in another.
Images draw_reconstructions(const SavedRun& run, const Images& images);

// The side of one member's square in those pictures, with its margin.
int cell_pitch(const Images& images);

}  // namespace parsimony
