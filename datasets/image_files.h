// Image files as images of one size.
#pragma once

#include "datasets/dataset.h"
#include "datasets/decode/picture.h"

namespace parsimony {

// The part of a file that its box holds. It has its own size, or with scaled decoding
// perhaps a smaller one whose sides are still `least_side`. An error names the file.
Picture picture_of(ImageFile file, int channels, const Decoding& decoding, int least_side);

// How many bits the 16-bit files among these use: 8, 10, 12, 14 or 16. It is 0 if there are none.
int bit_depth_in_use(std::span<const ImageFile> files, int threads = 0);

// Gives each file its hash. One that cannot be read is taken out, and gets a line in `problems`.
void hash_files(std::vector<ImageFile>& files, const ReadOptions& options,
                std::vector<std::string>& problems);

// Decodes in parallel, to the size and channels of `like`. Each file's hash, sketch and pixels come
// from one reading of it. An error lists every bad file.
Images decode_images(std::span<const ImageFile> files, const Images& like,
                     const ReadOptions& options = {});
// The same, but a bad file is left out, and a line about it is added to `problems`.
Images decode_good_images(std::span<const ImageFile> files, const Images& like,
                          const ReadOptions& options, std::vector<std::string>& problems);

// Decodes the images of each split to RGB, once it is known that they fit in memory.
void decode_dataset(std::span<const ImageFile> train, std::span<const ImageFile> test,
                    const ReadOptions& options, Dataset& data,
                    std::span<const ImageFile> validation = {});

// Writes some images of a streamed set. Throws if a file has changed since the set was read.
void load_images(const Images& images, std::span<const int> which, std::uint8_t* to,
                 int threads = 0);
// With their pixels, if they were streamed.
Images load_images(Images images);

// The image files anywhere under a folder, sorted. Links are followed.
std::vector<ImageFile> find_images(const std::filesystem::path& folder, int label = -1);

// Applies options.image_size and options.max_bytes to a data set that was read as arrays.
void resize_arrays(Dataset& data, const ReadOptions& options);

std::string encode_png(const Images& one_image);
std::string encode_jpeg(const Images& one_image);

}  // namespace parsimony
