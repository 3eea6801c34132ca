// Picks a step's images and turns their bytes into the network's input.
#pragma once

#include "kernels/common.h"
#include "kernels/random.h"

namespace parsimony {

struct Augmentation {
  bool flip = false;  // mirror half of the images
  int crop = 0;       // shift by up to this many pixels each way, filling with zeros
};

// The images form an endless stream, one epoch after another. Slot i of the batch takes the one
// at position *step * per_step + first + i, as (pixel - mean) * scale.
struct GatherBatch {
  int batch, height, width, channels;
  int images;
  const std::uint8_t* pixels;
  const int* labels;
  const float *mean, *scale;    // one value per element of an image
  const Index* step = nullptr;  // step 0 if absent
  int per_step = 0, first = 0;
  bool shuffle = false;
  Augmentation augmentation = {};
  Random random = {};
  float* x;
  int* batch_labels;

  struct Pick {
    int image, down, right;
    bool mirrored;
  };

  PARSIMONY_HD int image_size() const { return height * width * channels; }

  PARSIMONY_HD Pick pick(int slot) const {
    const Index position = (step ? *step * per_step : 0) + first + slot;
    const Random epoch = random.fork(2 * (position / images));
    const Random view = random.fork(2 * position + 1);
    const int crop = augmentation.crop;
    return {
        static_cast<int>(shuffle ? epoch.permute(position % images, images) : position % images),
        view.below(0, 2 * crop + 1) - crop, view.below(1, 2 * crop + 1) - crop,
        augmentation.flip && view.below(2, 2) == 1};
  }

  PARSIMONY_HD float value(const Pick& from, int row, int column, int channel) const {
    row += from.down;
    column = (from.mirrored ? width - 1 - column : column) + from.right;
    // No branch, so that a GPU thread's loads for several values overlap.
    const bool inside = row >= 0 && row < height && column >= 0 && column < width;
    const int at = inside ? (row * width + column) * channels + channel : 0;
    const auto pixel = static_cast<float>(pixels[Index{from.image} * image_size() + at]);
    const float value = (pixel - mean[at]) * scale[at];
    return inside ? value : 0;
  }

  Access access() const {
    return Access()
        .reads(pixels, Index{images} * image_size())
        .reads(labels, images)
        .reads(mean, image_size())
        .reads(scale, image_size())
        .reads(step)
        .writes(x, Index{batch} * image_size())
        .writes(batch_labels, batch);
  }
};
PARSIMONY_KERNELS(GatherBatch)

}  // namespace parsimony
