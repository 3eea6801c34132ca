// Why an image got its class: the logit, as a sum over the image's concepts.
#pragma once

#include "models/fitted/scoring_sheet.h"

namespace parsimony {

// For printing: never -0.00.
inline double in_hundredths(double value) { return std::round(100 * value) / 100 + 0.0; }

struct Explanation {
  struct Part {
    int id;
    double share, contribution;
  };
  // logit = bias + the contributions + remainder.
  struct Sum {
    int label;
    double logit, probability, bias, remainder;
    std::vector<Part> parts;  // the greatest in size first
  };

  std::vector<int> ids;  // each position's concept
  Sum best, runner_up;
};

// The concepts that are `off` have no part.
std::vector<Explanation> explain(const ScoringSheet& sheet, const Images& images,
                                 const std::set<int>& off = {});

}  // namespace parsimony
