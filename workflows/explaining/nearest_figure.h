// The picture that `explain` draws for a network without concepts.
#pragma once

#include "workflows/explaining/nearest_images.h"
#include "workflows/figures/figure.h"

namespace parsimony {

// Adds an image beside its nearest training images, at the figure's foot. Matching patches have
// boxes of one colour.
void draw_nearest(const ImageSearch& search, const Images& images, int image,
                  const NearestImages& why, Figure& figure);

// Such as "Kiwi at 89%, ahead of Lemon at 5%".
std::string verdict_in_words(const NearestImages& why, const std::vector<std::string>& classes);
// Its class, and whether that is a guess.
std::string label_in_words(const TrainingImage& image, const std::vector<std::string>& classes);

}  // namespace parsimony
