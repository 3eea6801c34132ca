// Images that stay on the device as bytes, and the batches made from them.
#pragma once

#include "engine/tensor.h"

namespace parsimony {

// A network's input is (pixel - mean) * scale, with the channels reversed first if `bgr`.
struct Preprocessing {
  std::vector<float> mean = {0};  // one value, one per channel, or one per element of an image
  std::vector<float> scale = {1.0F / 255};  // one value or one per channel
  bool bgr = false;
};

// The mean of the images, with the channels reversed if `bgr`.
std::vector<float> mean_image(const Shape& image, std::span<const std::uint8_t> pixels,
                              bool bgr = false);

// Which images a batch takes: see GatherBatch.
struct Sampling {
  const Index* step = nullptr;
  int per_step = 0, first = 0;
  bool shuffle = false;
  Augmentation augmentation = {};
  Random random = {};
};

class ImageSet {
 public:
  ImageSet(Device& device, Shape image, std::span<const std::uint8_t> pixels,
           std::span<const int> labels, const Preprocessing& preprocessing);

  int count() const { return static_cast<int>(labels_.size()); }
  const Shape& image() const { return image_; }
  const std::vector<int>& labels() const { return labels_; }

  // Writes `batch` images to x and their labels to `labels`.
  void gather(const Sampling& sampling, int batch, float* x, int* labels) const;

 private:
  Device& device_;
  Shape image_;
  std::vector<int> labels_;
  Buffer<std::uint8_t> pixels_;
  Buffer<int> device_labels_;
  Buffer<float> mean_, scale_;
};

}  // namespace parsimony
