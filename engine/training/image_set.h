// Images as bytes, on the device or streamed to it, and the batches made from them.
#pragma once

#include <future>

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
  bool balance = false;  // draw each class equally often
};

class ImageSet {
 public:
  ImageSet(Device& device, Shape image, std::span<const std::uint8_t> pixels,
           std::span<const int> labels, const Preprocessing& preprocessing);
  // For a set too large to stay: load(images, to) writes some of them, on another thread.
  using Loader = std::function<void(std::span<const int> images, std::uint8_t* to)>;
  static ImageSet streamed(Device& device, Shape image, std::span<const int> labels,
                           const Preprocessing& preprocessing, Loader load);

  Device& device() const { return device_; }
  int count() const { return static_cast<int>(labels_.size()); }
  const Shape& image() const { return image_; }
  const std::vector<int>& labels() const { return labels_; }

  // A streamed set needs this before gather(). It brings one step's images to the device, and
  // starts to load the next step's. What the loader throws becomes an UnreadableImage.
  void fetch(const Sampling& sampling, Index step, int batch) const;
  double seconds_waited() const { return stream_ ? stream_->seconds_waited : 0; }
  // Writes `batch` images to x and their labels to `labels`.
  void gather(const Sampling& sampling, int batch, float* x, int* labels) const;

  // What a frozen network makes of each image at one node. Training without augmentation, and
  // inference, then start from there. compute() is called once, when it is first needed.
  struct Frozen {
    int node = 0;
    Shape output = {};
    std::function<Buffer<float>()> compute = {};
  };
  void cache(Frozen frozen) { frozen_ = std::move(frozen), rows_ = {}; }
  const Frozen& frozen() const { return frozen_; }
  // Like fetch() and gather(), for that node's values.
  void fetch_frozen() const;
  void gather_frozen(const Sampling& sampling, int batch, float* x, int* labels) const;

 private:
  struct Stream {
    Loader load;
    // By batch size, since a replay keeps the address.
    std::map<int, Buffer<std::uint8_t>> windows = {};
    double seconds_waited = 0;
    std::vector<int> ahead = {};
    std::future<std::vector<std::uint8_t>> pixels_ahead = {};
  };

  ImageSet(Device& device, Shape image, std::span<const int> labels,
           const Preprocessing& preprocessing);
  GatherBatch operation(const Sampling& sampling, int batch) const;

  Device& device_;
  Shape image_;
  std::vector<int> labels_;
  Buffer<std::uint8_t> pixels_;
  std::vector<int> by_class_;  // as GatherBatch has it
  Buffer<int> device_labels_, device_by_class_;
  Buffer<float> mean_, scale_;
  bool bgr_;
  std::unique_ptr<Stream> stream_;
  Frozen frozen_;
  mutable Buffer<float> rows_;
};

}  // namespace parsimony
