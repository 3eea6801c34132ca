#include "datasets/thumbnail.h"

#include <stb_image_write.h>

#include "datasets/decode/resize.h"
#include "datasets/image_files.h"

namespace parsimony {

std::string thumbnail_of(const ImageFile& file, int side, int bit_depth) {
  constexpr int quality = 75;
  const Picture whole = picture_of(file, 3, {.bit_depth = bit_depth, .scaled = true}, side);
  const int longer = std::max({whole.width, whole.height, side}),
            width = std::max(whole.width * side / longer, 1),
            height = std::max(whole.height * side / longer, 1);
  std::vector<std::uint8_t> pixels(std::size_t{3} * width * height);
  resize_into({whole.pixels.data(), whole.width, whole.height, std::size_t{3} * whole.width},
              {.width = width, .height = height, .channels = 3, .bicubic = true}, pixels.data());
  std::string jpeg;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<char*>(bytes), size);
  };
  stbi_write_jpg_to_func(append, &jpeg, width, height, 3, pixels.data(), quality);
  return jpeg;
}

}  // namespace parsimony
