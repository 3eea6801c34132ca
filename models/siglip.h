// SigLIP (Zhai et al. 2023) is two networks, or towers, which give an image and a text that
// describes it features of much the same direction. These are google/siglip-base-patch16-224's.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/network/network.h"

namespace parsimony::siglip {

inline constexpr int width = 768, side = 224, text_length = 64, vocabulary = 32000, end_of_text = 1;

// Its input is from -1 to 1. It is for inference alone.
Network image_tower();
// Its input is the embeddings of a text's tokens, filled up with end_of_text.
Network text_tower();

// The published weights, under the names that the towers have for them.
TensorFile with_own_names(TensorFile published);

// The log of the odds that a text describes an image, from the cosine of their features.
struct Odds {
  float scale, bias;

  static Odds of(const TensorFile& weights);
  float operator()(float cosine) const { return scale * cosine + bias; }
};

}  // namespace parsimony::siglip
