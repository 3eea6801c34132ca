// Seeded draws of the images to hold out.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct Partition {
  std::vector<int> kept, held_out;  // ascending
  int passed_over = 0;              // images that were drawn, and had been learnt from

  // The numbers below `count` that are not held out are kept.
  static Partition holding_out(std::vector<int> held_out, int count);
};

// Holds out about a fraction of each class, and always keeps one of its images. A family goes to
// one side whole, and one that was learnt from is kept. Without `families`, each image is its own.
Partition stratified_split(std::span<const int> labels, double fraction, std::uint64_t seed,
                           std::span<const int> families = {});

// Takes one image from each class in turn until `count` are kept.
Partition balanced_subset(std::span<const int> labels, std::int64_t count, std::uint64_t seed);

// Throws for a set whose classes are all too small to hold out a share of.
void check_can_draw(const Images& all, double share, const std::filesystem::path& folder);

}  // namespace parsimony
