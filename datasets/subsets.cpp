#include "datasets/subsets.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "datasets/image_files.h"

namespace parsimony {

Images of_classes(const Images& images, const std::vector<int>& classes) {
  std::vector<int> indices;
  for (int i = 0; i < images.count(); ++i) {
    if (std::ranges::binary_search(classes, images.labels[i])) indices.push_back(i);
  }
  return images.select(indices);
}

std::uint32_t checksum_of(const Images& images, std::uint32_t start) {
  for (int i = 0; i < images.count(); ++i) {
    const std::array words{images.checksum(i), static_cast<std::uint32_t>(images.labels[i])};
    start = crc32_z(start, reinterpret_cast<const Bytef*>(words.data()), sizeof words);
  }
  return start;
}

std::vector<float> mean_of(const Images& images, bool bgr) {
  constexpr int at_once = 256;
  std::vector<std::uint64_t> sums(images.image_size());
  for (int first = 0; first < images.count(); first += at_once) {
    std::vector<int> some(std::min(at_once, images.count() - first));
    std::iota(some.begin(), some.end(), first);
    const Images loaded = load_images(images.select(some));
    for (int i = 0; i < loaded.count(); ++i)
      std::ranges::transform(sums, loaded.image(i), sums.begin(), std::plus{});
  }
  std::vector<float> mean(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    mean[bgr ? i + images.channels - 1 - 2 * (i % images.channels) : i] =
        static_cast<float>(static_cast<double>(sums[i]) / std::max(images.count(), 1));
  return mean;
}

}  // namespace parsimony
