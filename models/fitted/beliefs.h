// A Gaussian process over some images: what a few noisy rows of numbers say about the others' rows,
// if alike images have alike rows, and how unsure that leaves each.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

class Beliefs {
 public:
  // The points have unit length. Every row starts as zeros.
  Beliefs(Device& device, const Points& points, int columns);

  std::span<const float> operator[](int image) const { return means_[image]; }
  float variance(int image) const { return covariance_[image][image]; }
  bool is_taken(int image) const { return is_taken_[image]; }

  // The image, of those not taken, whose row would most lower the weighted sum of the variances.
  // That is a typical member of whichever cluster has the most weight, and is least known.
  int most_telling(std::span<const float> weights) const;
  // The variances do not depend on what a row holds, so several images can be chosen and taken
  // before any is seen. Their rows must then be given to learn() in the same order.
  void take(int image);
  void learn(std::span<const float> row);

 private:
  struct Awaited {
    int image;
    std::vector<float> shares;  // of its surprise, for each image
  };

  Points covariance_, means_;
  std::vector<bool> is_taken_;
  std::deque<Awaited> awaited_;
};

}  // namespace parsimony
