// Picks a step's images and turns their bytes into the network's input.
#pragma once

#include "kernels/common.h"
#include "kernels/random.h"

namespace parsimony {

struct Augmentation {
  bool flip = false;     // mirror half of the images
  int crop = 0;          // shift by up to this many pixels each way, filling with zeros
  float least_area = 1;  // below 1: stretch a random part, of at least this share, to the full size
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
  bool staged = false;  // `pixels` holds only this batch's images, slot by slot
  // With `classes` above 0 they take turns, and each goes through its own images. `by_class` has
  // where in it each class starts and the last one ends, and then the images.
  int classes = 0;
  const int* by_class = nullptr;

  struct Pick {
    int image, down, right;
    bool mirrored;
    int place = 0;                                           // of the image in `pixels`
    float top = 0, left = 0, row_step = 1, column_step = 1;  // of the stretched part
  };

  PARSIMONY_HD int image_size() const { return height * width * channels; }

  // Element `position` of one pass after another over `count` things.
  PARSIMONY_HD int in_turn(Random order, Index position, int count) const {
    return static_cast<int>(
        shuffle ? order.fork(2 * (position / count)).permute(position % count, count)
                : position % count);
  }
  PARSIMONY_HD int image_at(Index position) const {
    if (classes == 0) return in_turn(random, position, images);
    const int label = in_turn(random, position, classes), start = by_class[label];
    return by_class[start + in_turn(random.fork(~static_cast<std::uint64_t>(label)),
                                    position / classes, by_class[label + 1] - start)];
  }

  PARSIMONY_HD Pick pick(int slot) const {
    const Index position = (step ? *step * per_step : 0) + first + slot;
    const Random view = random.fork(2 * position + 1);
    const int crop = augmentation.crop;
    Pick result{image_at(position), view.below(0, 2 * crop + 1) - crop,
                view.below(1, 2 * crop + 1) - crop, augmentation.flip && view.below(2, 2) == 1};
    result.place = staged ? slot : result.image;
    if (!zooms()) return result;
    const auto uniform = [&](int counter) { return static_cast<float>(view.uniform(counter)); };
    const float area = 1 - (1 - augmentation.least_area) * uniform(3);
    const float longer = 1 + uniform(4) / 3, aspect = view.below(5, 2) == 1 ? longer : 1 / longer;
    result.row_step = fminf(sqrtf(area / aspect), 1);
    result.column_step = fminf(sqrtf(area * aspect), 1);
    result.top = uniform(6) * (1 - result.row_step) * static_cast<float>(height);
    result.left = uniform(7) * (1 - result.column_step) * static_cast<float>(width);
    return result;
  }
  PARSIMONY_HD bool zooms() const { return augmentation.least_area < 1; }

  // The two rows, or columns, that a position of the stretched part lies between.
  struct Between {
    int first, second;
    float share;  // of the second

    PARSIMONY_HD static Between of(int position, float start, float step, int size) {
      const float at = fminf(fmaxf(start + (static_cast<float>(position) + 0.5F) * step - 0.5F, 0),
                             static_cast<float>(size - 1));
      const int first = static_cast<int>(at);
      return {first, first + 1 < size ? first + 1 : first, at - static_cast<float>(first)};
    }
    PARSIMONY_HD float mix(float a, float b) const { return a + share * (b - a); }
  };

  // Where zooms(), bilinear interpolation takes the place of value() and of the shifts.
  PARSIMONY_HD float zoomed_value(const Pick& from, int row, int column, int channel) const {
    const Between rows = Between::of(row, from.top, from.row_step, height),
                  columns = Between::of(from.mirrored ? width - 1 - column : column, from.left,
                                        from.column_step, width);
    const auto at = [&](int i, int j) {
      const int offset = (i * width + j) * channels + channel;
      return (static_cast<float>(pixels[Index{from.place} * image_size() + offset]) -
              mean[offset]) *
             scale[offset];
    };
    return rows.mix(columns.mix(at(rows.first, columns.first), at(rows.first, columns.second)),
                    columns.mix(at(rows.second, columns.first), at(rows.second, columns.second)));
  }

  PARSIMONY_HD float value(const Pick& from, int row, int column, int channel) const {
    row += from.down;
    column = (from.mirrored ? width - 1 - column : column) + from.right;
    // No branch, so that a GPU thread's loads for several values overlap.
    const bool inside = row >= 0 && row < height && column >= 0 && column < width;
    const int at = inside ? (row * width + column) * channels + channel : 0;
    const auto pixel = static_cast<float>(pixels[Index{from.place} * image_size() + at]);
    const float value = (pixel - mean[at]) * scale[at];
    return inside ? value : 0;
  }

  auto path() const {
    return std::tuple{height,  width, shuffle, augmentation.flip, augmentation.crop,
                      zooms(), staged};
  }
  Access access() const {
    return Access()
        .reads(pixels, Index{staged ? batch : images} * image_size())
        .reads(labels, images)
        .reads(by_class, classes + 1 + images)
        .reads(mean, image_size())
        .reads(scale, image_size())
        .reads(step)
        .writes(x, Index{batch} * image_size())
        .writes(batch_labels, batch);
  }
};
PARSIMONY_KERNELS(GatherBatch)
PARSIMONY_TRIAL(GatherBatch)

// The same from rows that stand in for the images: what a network's frozen part made of each. It
// takes the rows, and labels, of the images that `order` picks.
struct GatherRows {
  GatherBatch order;
  int width;
  const float* rows;

  PARSIMONY_HD int image_for(int slot) const { return order.pick(slot).image; }

  auto path() const { return std::tuple{order.shuffle}; }
  Access access() const {
    return Access()
        .reads(rows, Index{order.images} * width)
        .reads(order.labels, order.images)
        .reads(order.by_class, order.classes + 1 + order.images)
        .reads(order.step)
        .writes(order.x, Index{order.batch} * width)
        .writes(order.batch_labels, order.batch);
  }
};
PARSIMONY_KERNELS(GatherRows)
PARSIMONY_TRIAL(GatherRows)

}  // namespace parsimony
