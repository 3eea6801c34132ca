// What a classifier's run keeps so that it can say "none of these", and be no surer than it should.
#pragma once

#include "models/fitted/class_centers.h"
#include "workflows/text/text.h"

namespace parsimony {

// The share of images like its own that a run may wrongly call unknown, or defective.
inline constexpr double usual_flag_rate = 0.05;
// Throws a UsageError, naming the flag, for a rate that is no share.
void check_flag_rate(double rate, const char* flag);
// Says so if that many held-out images cannot promise the rate.
void note_least_rate(std::size_t images, double rate);

struct Calibration {
  ClassCenters centers;
  // The novelty of images that the centres were not fitted on.
  std::vector<float> of_folds = {}, of_validation = {};
  float logit_scale = 1;
  int scale_fitted_on = 0;  // images; 0 if the probabilities are as the network gives them

  // The looser of the two that the held-out images give, since either may be too like the others.
  float threshold(double rate) const;

  // `owner` stands for the weights. There is none for a file that is missing, or is of others.
  static std::optional<Calibration> load(const std::filesystem::path& file,
                                         const std::string& owner);
  void save(const std::filesystem::path& file, const std::string& owner) const;
};

}  // namespace parsimony
