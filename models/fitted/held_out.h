// What is learnt from images that a fit did not see: thresholds, and how sure a classifier may be.
#pragma once

#include "datasets/splits.h"
#include "engine/clustering/points.h"

namespace parsimony {

inline constexpr int fold_count = 5;

// Each point's fold. A class's similar shots share one, since new images differ from the training
// images more than those differ from each other. A class that cannot be divided is in no fold: -1.
Labels folds_of_similar(Device& device, const Points& points, const Labels& labels);
// Those of the fold are held out.
Partition part_by_fold(const Labels& folds, int fold);

// The least rate that a threshold from that many scores can promise.
inline double least_rate(std::size_t scores) { return 1 / static_cast<double>(scores + 1); }
// A new score like these is above it with a probability of at most `rate`, or of least_rate if that
// is more. It is infinite for a rate of 0, or without scores.
float threshold_for(std::vector<float> scores, double rate);

// The factor on held-out logits that makes their probabilities fit the labels best.
float best_logit_scale(const Points& logits, const Labels& labels);

// In percent: how often a score of the second kind is above one of the first. A tie counts half.
double auroc(std::vector<float> usual, std::span<const float> unusual);

}  // namespace parsimony
