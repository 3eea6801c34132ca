// A step's batch from rows that stand in for the images: what a network's frozen part made of each.
#pragma once

#include "kernels/batch.h"

namespace parsimony {

// Takes the rows, and labels, of the images that `order` picks.
struct GatherRows {
  GatherBatch order;
  int width;
  const float* rows;

  PARSIMONY_HD int image_for(int slot) const { return order.pick(slot).image; }

  Access access() const {
    return Access()
        .reads(rows, Index{order.images} * width)
        .reads(order.labels, order.images)
        .reads(order.by_class, order.classes + 1 + order.images)
        .reads(order.step)
        .writes(order.x, Index{order.batch} * width)
        .writes(order.batch_labels, order.batch);
  }
};
PARSIMONY_KERNELS(GatherRows)

}  // namespace parsimony
