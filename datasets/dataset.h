// Image data sets as plain host arrays. docs/data.md describes the formats and limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace parsimony {

inline constexpr int max_image_side = 16384;
inline constexpr int max_classes = 32768;

struct Images {
  int height = 0, width = 0, channels = 0;
  std::vector<std::uint8_t> pixels = {};  // image, row, column, channel; RGB or grey
  std::vector<int> labels = {};           // -1: unlabelled

  int count() const { return static_cast<int>(labels.size()); }
  std::size_t image_size() const { return static_cast<std::size_t>(height) * width * channels; }
  std::span<const std::uint8_t> image(std::size_t i) const {
    return {pixels.data() + i * image_size(), image_size()};
  }
  Images select(std::span<const int> indices) const;
  void append(const Images& more);
};

struct Dataset {
  std::string format;
  std::vector<std::string> classes;
  Images train = {}, test = {};
};

struct ReadOptions {
  int image_size = 0;           // resize every image to this square; 0: leave arrays as they are
  int default_image_size = 32;  // for image files, when image_size is 0
  std::uint64_t seed = 0;       // splits class folders that have no test set
  std::size_t max_bytes = SIZE_MAX;
  int threads = 0;  // 0: OpenMP's default
  std::function<void(int done, int total)> progress = {};

  int side() const { return image_size > 0 ? image_size : default_image_size; }
};

// Recognises the format from the folder's contents. Errors name the file and the cause.
Dataset read_dataset(const std::filesystem::path& folder, const ReadOptions& options = {});

// Part of Fashion-MNIST, compiled into the library.
Dataset embedded_dataset(const ReadOptions& options = {});

// The indices of each class's images, in an order drawn from the seed.
std::vector<std::vector<int>> shuffled_by_class(std::span<const int> labels, std::uint64_t seed);

struct Partition {
  std::vector<int> kept, held_out;  // ascending
};

// Holds out a fraction of each class, and always keeps one of its images.
Partition stratified_split(std::span<const int> labels, double fraction, std::uint64_t seed);

}  // namespace parsimony
