#include "engine/image_set.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {
namespace {

template <class T>
void reverse_channels(std::vector<T>& values, int channels) {
  for (auto pixel = values.begin(); pixel != values.end(); pixel += channels)
    std::reverse(pixel, pixel + channels);
}

std::vector<float> per_element(const std::vector<float>& values, const Shape& image) {
  const Index count = std::ssize(values);
  if (count != 1 && count != image.c && count != image.size())
    throw Error("preprocessing with {} values does not suit images of {}", count, to_string(image));
  std::vector<float> result(image.size());
  for (Index i = 0; i < image.size(); ++i) result[i] = values[i % count];
  return result;
}

}  // namespace

std::vector<float> mean_image(const Shape& image, std::span<const std::uint8_t> pixels, bool bgr) {
  const std::size_t size = image.image_size();
  std::vector<std::uint64_t> sums(size);
  for (std::size_t at = 0; at + size <= pixels.size(); at += size) {
    for (std::size_t i = 0; i < size; ++i) sums[i] += pixels[at + i];
  }
  const std::size_t count = std::max<std::size_t>(pixels.size() / size, 1);
  std::vector<float> mean(size);
  for (std::size_t i = 0; i < size; ++i)
    mean[i] = static_cast<float>(static_cast<double>(sums[i]) / count);
  if (bgr) reverse_channels(mean, image.c);
  return mean;
}

ImageSet::ImageSet(Device& device, Shape image, std::span<const std::uint8_t> pixels,
                   std::span<const int> labels, const Preprocessing& preprocessing)
    : device_(device),
      image_(image.with_batch(1)),
      labels_(labels.begin(), labels.end()),
      pixels_(device, std::ssize(pixels)),
      device_labels_(device, labels),
      mean_(device, per_element(preprocessing.mean, image_)),
      scale_(device, per_element(preprocessing.scale, image_)) {
  if (labels.empty() || std::ssize(pixels) != count() * image_.size())
    throw Error("{} bytes are not {} images of {}", pixels.size(), count(), to_string(image_));
  if (!preprocessing.bgr) {
    pixels_.upload(pixels);
    return;
  }
  for (Index at = 0; at < pixels_.size(); at += image_.size()) {
    std::vector<std::uint8_t> one(pixels.begin() + at, pixels.begin() + at + image_.size());
    reverse_channels(one, image_.c);
    pixels_.upload(one, at);
  }
}

void ImageSet::gather(const Sampling& sampling, int batch, float* x, int* labels) const {
  device_.run(GatherBatch{.batch = batch,
                          .height = image_.h,
                          .width = image_.w,
                          .channels = image_.c,
                          .images = count(),
                          .pixels = pixels_.data(),
                          .labels = device_labels_.data(),
                          .mean = mean_.data(),
                          .scale = scale_.data(),
                          .step = sampling.step,
                          .per_step = sampling.per_step,
                          .first = sampling.first,
                          .shuffle = sampling.shuffle,
                          .augmentation = sampling.augmentation,
                          .random = sampling.random,
                          .x = x,
                          .batch_labels = labels});
}

}  // namespace parsimony
