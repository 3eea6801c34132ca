// Image data sets as plain host arrays. docs/data.md describes the formats and limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/files/limits.h"

namespace parsimony {

struct Box {
  double left, top, width, height;
};

struct ImageFile {
  std::filesystem::path path;
  int label = -1;
  std::optional<Box> box = std::nullopt;  // clipped to the image
};

// For an image of other proportions: change them, keep its middle, or fill up with black.
enum class Framing { stretch, crop, pad, center };

// How a file becomes pixels of the wanted size.
struct Decoding {
  // Resize with Pillow's bicubic filter, as torchvision's weights expect, instead of stb's.
  bool bicubic = false;
  Framing framing = Framing::stretch;
  // How many bits the 16-bit files use. With 0 it is all, with a warning if they seem not to.
  int bit_depth = 0;
};

struct Images {
  int height = 0, width = 0, channels = 0;
  std::vector<std::uint8_t> pixels = {};      // image, row, column, channel; RGB or grey
  std::vector<int> labels = {};               // -1: unlabelled
  std::vector<ImageFile> files = {};          // where each image came from; none for arrays
  std::vector<std::uint32_t> checksums = {};  // of each file's pixels
  Decoding decoding = {};

  int count() const { return static_cast<int>(labels.size()); }
  std::size_t image_size() const { return static_cast<std::size_t>(height) * width * channels; }
  std::span<const std::uint8_t> image(std::size_t i) const {
    return {pixels.data() + i * image_size(), image_size()};
  }
  // A set that is too large for memory has its files and no pixels. See load_images.
  bool streamed() const { return pixels.empty() && !files.empty(); }
  std::uint32_t checksum(std::size_t i) const;
  Images select(std::span<const int> indices) const;
  void append(const Images& more);
};

struct Dataset {
  std::string format;
  std::vector<std::string> classes;
  Images train = {}, test = {};
  Images validation = {};               // if the folder has one beside its test images
  std::vector<std::string> notes = {};  // what was taken as what, and what was left out
  bool test_is_drawn = false;
};

struct FolderLayout;

struct ReadOptions {
  int image_size = 0;           // resize every image to this square; 0: leave arrays as they are
  int default_image_size = 32;  // for image files, when image_size is 0
  std::uint64_t seed = 0;       // splits class folders that have no test set
  std::size_t max_bytes = SIZE_MAX;
  int threads = 0;                                         // 0: OpenMP's default
  std::function<void(int done, int total)> progress = {};  // it may throw
  Decoding decoding = {};
  bool skip_bad_images = false;
  std::size_t stream_above = SIZE_MAX;  // bytes, past which image files are checked but not kept
  double test_share = 0.2;              // of each class, where there is no test set
  std::filesystem::path labels = {};    // a table, in place of class folders
  std::function<void(const std::string&)> warn = {};  // about files that are not part of a Dataset
  bool labels_are_partial = false;                    // see TableKind
  std::string encoding = {};                          // of a table that is not Unicode
  // Decides the classes and splits of a folder, in place of find_layout.
  std::function<FolderLayout(const std::filesystem::path&)> layout = {};

  int side() const { return image_size > 0 ? image_size : default_image_size; }
};

// Recognises the format from the folder's contents. Errors name the file and the cause.
Dataset read_dataset(const std::filesystem::path& folder, const ReadOptions& options = {});

// Holds out a share of each class of a folder that has no test images, also in place of an earlier
// one.
void draw_test_images(Dataset& data, std::uint64_t seed, double share = 0.2);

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
