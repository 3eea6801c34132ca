#include "models/fitted/matching_patches.h"

#include <algorithm>
#include <cmath>

namespace parsimony {

std::vector<Counterpart> counterparts_of(Device& device, const Points& patches,
                                         const Points& others) {
  std::vector<Counterpart> forth, back(others.count(), {-1, -INFINITY, false});
  for_each_product(device, patches, others, [&](int patch, std::span<const float> cosines) {
    const auto best = std::ranges::max_element(cosines);
    forth.push_back({static_cast<int>(best - cosines.begin()), *best, false});
    for (int other = 0; other < others.count(); ++other) {
      if (cosines[other] > back[other].similarity) back[other] = {patch, cosines[other], false};
    }
  });
  for (int patch = 0; patch < patches.count(); ++patch)
    forth[patch].is_mutual = back[forth[patch].patch].patch == patch;
  return forth;
}

// Sky, water and shelves match closely in every class. So a match counts by how many times nearer
// it is than anything in a rival.
static float weight_of_matches(const std::vector<ComparedImage>& compared, int patch) {
  constexpr float least_distance = 0.1F;
  const auto distance = [&](const ComparedImage& image) {
    return std::max(1 - image.counterparts[patch].similarity, least_distance);
  };
  float from_rivals = 1, sum = 0;
  for (const ComparedImage& image : compared) {
    if (image.is_rival) from_rivals = std::min(from_rivals, distance(image));
  }
  for (const ComparedImage& image : compared) {
    if (!image.is_rival && image.counterparts[patch].is_mutual)
      sum += std::pow(from_rivals / distance(image), 2.0F);
  }
  return sum;
}

std::vector<int> telling_patches(const std::vector<ComparedImage>& compared, int columns,
                                 int count) {
  if (compared.empty()) return {};
  const auto patches = static_cast<int>(compared[0].counterparts.size());
  std::vector<float> weights(patches);
  for (int patch = 0; patch < patches; ++patch) weights[patch] = weight_of_matches(compared, patch);
  std::vector<int> chosen;
  while (std::ssize(chosen) < count && std::ranges::max(weights) > 0) {
    const int best =
        chosen.emplace_back(static_cast<int>(std::ranges::max_element(weights) - weights.begin()));
    for (int patch = 0; patch < patches; ++patch) {
      if (std::abs(patch / columns - best / columns) <= 1 &&
          std::abs(patch % columns - best % columns) <= 1)
        weights[patch] = 0;
    }
  }
  return chosen;
}

}  // namespace parsimony
