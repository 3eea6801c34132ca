#include "engine/training/image_set.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {
namespace {

template <class T>
void reverse_channels(std::vector<T>& values, int channels) {
  for (auto pixel = values.begin(); pixel != values.end(); pixel += channels)
    std::reverse(pixel, pixel + channels);
}

std::vector<std::uint8_t> load_pixels(const ImageSet::Loader& load, const std::vector<int>& images,
                                      Shape image, bool bgr) try {
  std::vector<std::uint8_t> pixels(images.size() * image.size());
  load(images, pixels.data());
  if (bgr) reverse_channels(pixels, image.c);
  return pixels;
} catch (const std::runtime_error& error) {
  throw UnreadableImage("{}", error.what());
}

std::vector<int> grouped_by_class(std::span<const int> labels) {
  std::map<int, std::vector<int>> members;
  for (int i = 0; i < std::ssize(labels); ++i) members[labels[i]].push_back(i);
  std::vector<int> table = {static_cast<int>(members.size()) + 1};
  for (const auto& [label, images] : members)
    table.push_back(table.back() + static_cast<int>(images.size()));
  for (const auto& [label, images] : members)
    table.insert(table.end(), images.begin(), images.end());
  return table;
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

ImageSet::ImageSet(Device& device, Shape image, std::span<const int> labels,
                   const Preprocessing& preprocessing)
    : device_(device),
      image_(image.with_batch(1)),
      labels_(labels.begin(), labels.end()),
      by_class_(grouped_by_class(labels)),
      device_labels_(device, labels),
      device_by_class_(device, by_class_),
      mean_(device, per_element(preprocessing.mean, image_)),
      scale_(device, per_element(preprocessing.scale, image_)),
      bgr_(preprocessing.bgr) {}

ImageSet ImageSet::streamed(Device& device, Shape image, std::span<const int> labels,
                            const Preprocessing& preprocessing, Loader load) {
  if (labels.empty()) throw Error("a set needs at least one image");
  ImageSet set(device, image, labels, preprocessing);
  set.stream_ = std::make_unique<Stream>(Stream{std::move(load)});
  return set;
}

ImageSet::ImageSet(Device& device, Shape image, std::span<const std::uint8_t> pixels,
                   std::span<const int> labels, const Preprocessing& preprocessing)
    : ImageSet(device, image, labels, preprocessing) {
  if (labels.empty() || std::ssize(pixels) != count() * image_.size())
    throw Error("{} bytes are not {} images of {}", pixels.size(), count(), to_string(image_));
  pixels_ = Buffer<std::uint8_t>(device, std::ssize(pixels));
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

GatherBatch ImageSet::operation(const Sampling& sampling, int batch) const {
  return {.batch = batch,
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
          .x = nullptr,
          .batch_labels = nullptr,
          .staged = stream_ != nullptr,
          .classes = sampling.balance ? by_class_[0] - 1 : 0,
          .by_class = sampling.balance ? device_by_class_.data() : nullptr};
}

void ImageSet::fetch(const Sampling& sampling, Index step, int batch) const {
  if (!stream_) return;
  Stream& stream = *stream_;
  const auto start_loading = [&](Index of_step) {
    GatherBatch on_host = operation(sampling, batch);
    on_host.step = &of_step;
    on_host.by_class = by_class_.data();
    std::vector<int> images(batch);
    for (int slot = 0; slot < batch; ++slot) images[slot] = on_host.pick(slot).image;
    if (stream.pixels_ahead.valid() && images == stream.ahead) return;
    stream.ahead = images;
    stream.pixels_ahead =
        std::async(std::launch::async, load_pixels, stream.load, images, image_, bgr_);
  };
  const auto began = std::chrono::steady_clock::now();
  start_loading(step);
  const std::vector<std::uint8_t> pixels = stream.pixels_ahead.get();
  stream.seconds_waited +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  start_loading(step + 1);
  stream.windows.try_emplace(batch, device_, std::ssize(pixels)).first->second.upload(pixels);
}

void ImageSet::gather(const Sampling& sampling, int batch, float* x, int* labels) const {
  GatherBatch op = operation(sampling, batch);
  if (stream_ && !stream_->windows.contains(batch))
    throw Error("a streamed batch must be fetched first");
  if (stream_) op.pixels = stream_->windows.at(batch).data();
  op.x = x;
  op.batch_labels = labels;
  device_.run(op);
}

void ImageSet::fetch_frozen() const {
  if (!rows_) rows_ = frozen_.compute();
}

void ImageSet::gather_frozen(const Sampling& sampling, int batch, float* x, int* labels) const {
  fetch_frozen();
  GatherRows op{operation(sampling, batch), static_cast<int>(frozen_.output.size()), rows_.data()};
  op.order.x = x;
  op.order.batch_labels = labels;
  device_.run(op);
}

}  // namespace parsimony
