// The directions in which some points spread most. They only make a filter sharper, so they need
// not be the best ones, but they must be orthonormal.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

class PrincipalAxes {
 public:
  static constexpr int multiple = 32;

  // `most` is at most the number of points, and of their columns.
  PrincipalAxes(Device& device, Points sample, int most);

  const std::vector<float>& origin() const { return origin_; }
  // dim x width, for Encode. The columns span the leading `width` axes, which is a multiple of
  // `multiple`. They are mixed to share the spread evenly, so that one scale suits all the bytes.
  std::vector<float> mixed(int width) const;

 private:
  std::vector<float> origin_;
  std::vector<std::vector<double>> axes_;
};

}  // namespace parsimony
