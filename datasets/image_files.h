// Image files, through stb.
#pragma once

#include <optional>

#include "datasets/dataset.h"

namespace parsimony {

struct Box {
  double left, top, width, height;
};

struct ImageFile {
  std::filesystem::path path;
  int label = -1;
  std::optional<Box> box = std::nullopt;  // clipped to the image
};

// Decodes in parallel, to the size and channels of `like`. An error names the first bad file.
Images decode_images(std::span<const ImageFile> files, const Images& like,
                     const ReadOptions& options = {});

// Decodes the images of both splits to RGB, once it is known that they fit in memory.
void decode_dataset(std::span<const ImageFile> train, std::span<const ImageFile> test,
                    const ReadOptions& options, Dataset& data);

// The image files anywhere under a folder, sorted.
std::vector<ImageFile> find_images(const std::filesystem::path& folder, int label = -1);

// Applies options.image_size and options.max_bytes to a data set that was read as arrays.
void fit_to_options(Dataset& data, const ReadOptions& options);

std::string encode_png(const Images& one_image);

}  // namespace parsimony
