// The one collection of images: their files, contents, families, labels and splits. docs/data.md
// describes the formats and limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "datasets/files/contents.h"
#include "datasets/files/limits.h"

namespace parsimony {

struct Box {
  double left, top, width, height;
};

struct Sketch;

struct ImageFile {
  std::filesystem::path path;
  int label = -1;
  std::optional<Box> box = std::nullopt;  // clipped to the image
  // Once the hash is known, a file that holds other bytes is refused.
  ContentHash hash = {};
  std::shared_ptr<const Sketch> sketch = {};
};

// For an image of other proportions: change them, keep its middle, or fill up with black.
enum class Framing { stretch, crop, pad, center };

// How a file becomes pixels of the wanted size.
struct Decoding {
  // Resize with Pillow's bicubic filter, as torchvision's weights expect, instead of stb's.
  bool bicubic = false;
  Framing framing = Framing::stretch;
  // How many bits the 16-bit files use. With 0, reading decides, and it stays 0 if there are none.
  int bit_depth = 0;
  // Decode a large JPEG at a fraction of its size, which keeps at least twice the wanted pixels.
  bool scaled = false;
};

struct Images {
  int height = 0, width = 0, channels = 0;
  std::vector<std::uint8_t> pixels = {};      // image, row, column, channel; RGB or grey
  std::vector<int> labels = {};               // -1: unlabelled
  std::vector<ImageFile> files = {};          // where each image came from; none for arrays
  std::vector<std::uint32_t> checksums = {};  // of each file's pixels
  Decoding decoding = {};
  std::vector<std::uint64_t> keys = {};  // a hash of each image's pixels, before any resizing
  // Copies of an image, and the shots of a burst, have one number. See find_families.
  std::vector<int> families = {};
  bool from_fixed_camera = false;  // so that looking alike makes no family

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

struct FolderLayout {
  std::vector<std::string> classes = {};
  std::vector<ImageFile> train = {}, validation = {}, test = {};  // no test images: split `train`
  std::vector<std::string> notes = {};
  bool has_splits = false;
  // Of a table of a few labels: the images that a person passed over, and those that were drawn at
  // random and so can give an accuracy.
  std::set<std::filesystem::path> skipped = {}, drawn_at_random = {};
};

// How a folder's files and labels are listed.
struct Listing {
  // Take every folder and label as it stands, even a recycle bin or "NaN", and look for no tables.
  bool verbatim = false;
  std::function<bool(const ImageFile&)> keeps =
      {};  // asked of each file once it is decoded; by default, all
  // Decides the classes and splits of a folder, in place of find_layout.
  std::function<FolderLayout(const std::filesystem::path&)> layout = {};
};

struct ReadOptions {
  int image_size = 0;           // resize every image to this square; 0: leave arrays as they are
  int default_image_size = 32;  // for image files, when image_size is 0
  std::uint64_t seed = 0;       // splits class folders that have no test set
  std::size_t max_bytes = SIZE_MAX;
  int threads = 0;                                         // 0: OpenMP's default
  std::function<void(int done, int total)> progress = {};  // it may throw
  Decoding decoding = {};
  bool skip_bad_images = false;
  std::size_t stream_above = SIZE_MAX;   // bytes, past which image files are checked but not kept
  double test_share = 0.2;               // of each class, where there is no test set
  std::vector<std::string> labels = {};  // tables, in place of class folders
  std::function<void(const std::string&)> warn = {};  // about files that are not part of a Dataset
  bool labels_are_partial = false;                    // see TableKind
  std::string encoding = {};                          // of a table that is not Unicode
  Listing listing = {};

  int side() const { return image_size > 0 ? image_size : default_image_size; }
};

// Recognises the format from the folder's contents. Errors name the file and the cause.
Dataset read_dataset(const std::filesystem::path& folder, const ReadOptions& options = {});

// Part of Fashion-MNIST, compiled into the library.
Dataset embedded_dataset(const ReadOptions& options = {});

}  // namespace parsimony
