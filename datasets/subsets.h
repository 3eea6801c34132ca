// Parts of a set of images, and sums over one.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// `classes` ascend.
Images of_classes(const Images& images, const std::vector<int>& classes);

// Of the pixels and labels, in order.
std::uint32_t checksum_of(const Images& images, std::uint32_t start = 0);

// With the channels reversed if `bgr`.
std::vector<float> mean_of(const Images& images, bool bgr);

}  // namespace parsimony
