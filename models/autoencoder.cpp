#include <algorithm>

#include "models/networks.h"

namespace parsimony {
namespace {

// With a zero output bias the sigmoid saturates on the black background and training stalls.
std::vector<float> logits_of(std::span<const float> mean) {
  std::vector<float> logits;
  for (const float pixel : mean) {
    const float p = std::clamp(pixel / 255, 0.001F, 0.999F);
    logits.push_back(std::log(p / (1 - p)));
  }
  return logits;
}

}  // namespace

Network autoencoder(Shape image, std::span<const float> mean, float dropout) {
  Network net("autoencoder", image, Task::reconstruct);
  const auto dense = [&](const char* name, int units) -> Network& {
    return net.dense(
        name, {.units = units, .deviation = std::sqrt(2.0F / (net.output().size() + units))});
  };
  dense("fc1", 1000).elu().dropout(dropout);
  dense("fc2", 500).elu().dropout(dropout);
  dense("fc3", 250).elu().dropout(dropout);
  dense("fc4", 30).mark_features();
  dense("fc5", 250).elu().dropout(dropout);
  dense("fc6", 500).elu().dropout(dropout);
  dense("fc7", 1000).elu().dropout(dropout);
  dense("fc8", static_cast<int>(image.image_size())).start_bias_at(logits_of(mean)).sigmoid();
  return net;
}

}  // namespace parsimony
