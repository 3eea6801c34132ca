// How well a run tells good test images from defective ones.
#pragma once

#include "datasets/defect_layout.h"
#include "engine/clustering/neighbours.h"
#include "workflows/defects/defect_run.h"

namespace parsimony {

// One of the few images that a report shows.
struct ScoredImage {
  float distance;  // from the worst that an image could be
  ImageFile file;
  PatchMatches matches;
};
// The worst are the highest scores or, for defects that are `missed`, the lowest.
void keep_worst(std::vector<ScoredImage>& worst, const ImageFile& file, const PatchMatches& matches,
                bool missed = false);

struct DefectScores {
  struct Kind {
    std::string name;
    std::vector<float> scores = {};
    int flagged = 0;
  };
  std::vector<Kind> kinds = {};  // the first is "good"
  int left_out = 0;              // images that the run learnt from
  // Of single pixels against the masks, if every defective image has one.
  std::optional<double> pixel_auroc = std::nullopt;
  std::vector<ScoredImage> highest = {}, lowest_defective = {};

  Kind defective() const;
  Json to_json() const;
  // Whole lines.
  std::vector<std::string> in_words() const;
};

DefectScores score_defects(const DefectRun& run, const DefectTestSet& set, float threshold);

}  // namespace parsimony
