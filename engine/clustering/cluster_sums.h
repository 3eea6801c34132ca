// Each cluster's exact sum, which only the rows that change clusters touch.
#pragma once

#include "engine/clustering/row_source.h"
#include "kernels/kmeans/sums.h"

namespace parsimony {

// Limbs that hold the sum of any of the rows exactly. It throws if a value is not finite.
Limbs limbs_for(Device& device, const RowSource& rows);

class ClusterSums {
 public:
  static constexpr int unlabelled = -1;

  ClusterSums(Device& device, const RowSource& rows, int k, Limbs limbs);

  // Takes a block's rows from one cluster to another.
  void move(const float* x, std::span<const int> from, std::span<const int> to);
  // Over all the processes. The centre of an empty cluster stays.
  void write_means(float* centers) const;

 private:
  Device& device_;
  Communicator& world_;
  int k_, dim_;
  Limbs limbs_;
  std::vector<int> counts_;
  Buffer<int> starts_, moves_;
  Buffer<double> sums_;
};

}  // namespace parsimony
