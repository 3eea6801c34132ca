// The one way to get what a network makes of images.
//
//   Device device;
//   const Images images = random_subset(embedded_dataset().test, 50);
//   Model model(device, cifarnet({1, images.height, images.width, images.channels}, 10));
//   model.initialize(0);
//   const ImageSet set = on_device(device, images, {});
//   const Points rows = extract_features(model, set, feature_node(model.network()));
//   fmt::print("{} rows of {}\n", rows.count(), rows.dim);  // 50 rows of 64
#pragma once

#include "datasets/dataset.h"
#include "engine/clustering/points.h"
#include "engine/monitor.h"
#include "engine/training/evaluate.h"
#include "models/networks.h"

namespace parsimony {

// At most `count` images, drawn evenly at random, in their original order.
Images random_subset(const Images& images, Index count, std::uint64_t seed = 0);

// Images that are only listed are decoded as they are needed, on `threads` threads.
ImageSet on_device(Device& device, const Images& images, const Preprocessing& preprocessing,
                   int threads = 0);

inline int feature_node(const Network& network) {
  return network.layers()[network.feature_layer()].node;
}

// A row for each image, with a node's values in H, W, C order. Nothing above the node is computed.
Points extract_features(const Model& model, const ImageSet& images, int node,
                        const Inference& inference = {});
// The same a batch at a time: take(the first image's number, the batch's rows).
void extract_features(const Model& model, const ImageSet& images, int node, Inference inference,
                      const std::function<void(int first, Points rows)>& take);

// From now on, training and inference on `images` start from those rows, which must outlive that.
void start_from(const Points& rows, const Model& model, int node, ImageSet& images);

}  // namespace parsimony
