// Centres for the patches of good images. A patch that is far from them all is a defect.
// docs/defects.md has the method.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

// Patches of unit length that need not be in memory. select() is given numbers that ascend.
struct PatchSource {
  int dim;
  std::function<Points(std::span<const int>)> select;
};

// At most 1,024, of unit length, for the patches with these numbers.
Points fit_patch_centers(Device& device, const PatchSource& source, const std::vector<int>& patches,
                         std::uint64_t seed);

struct PatchMatches {
  Labels centers;                // the nearest to each patch
  std::vector<float> distances;  // one less the cosine

  static PatchMatches of(Device& device, const Points& patches, const Points& centers);
  // For the patches of one image: the mean of their highest hundredth.
  float score() const;
};

}  // namespace parsimony
