// Parts of a set of images, and sums over one.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// `classes` ascend.
Images of_classes(const Images& images, const std::vector<int>& classes);

// Takes one image from each class in turn until `count` are kept.
Partition balanced_subset(std::span<const int> labels, std::int64_t count, std::uint64_t seed);

// Of the pixels and labels, in order.
std::uint32_t checksum_of(const Images& images, std::uint32_t start = 0);

// With the channels reversed if `bgr`.
std::vector<float> mean_of(const Images& images, bool bgr);

// How many of `images` have the very pixels of one of `others`.
int count_copies(const Images& images, const Images& others);

}  // namespace parsimony
