// Fits a run to its good images, and scores each of them as if it were new.
#pragma once

#include "workflows/defects/defect_scores.h"

namespace parsimony {

struct GoodScores {
  std::vector<ScoredImage> worst;  // from the highest score
  float suspect_above;             // far outside the scores of the others
};

// The patches wait in `scratch`, which is a folder.
GoodScores fit_to_good_images(DefectRun& run, std::span<const ImageFile> files,
                              const std::filesystem::path& scratch, std::uint64_t seed);

}  // namespace parsimony
