// The pictures of index.html, as JPEG in base64. An image that has changed or gone gets an empty
// text. review-pictures.js reads them.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

std::string as_base64(std::string_view bytes);

std::vector<std::string> page_pictures(const Images& images, std::span<const int> which, int side);

// The pictures that a page has no room for, in packs beside it. A pack is a script, since a page
// without a server may load those, and nothing takes one for a photograph.
class PicturePacks {
 public:
  static constexpr const char* folder_name = "index-pictures";
  static constexpr std::size_t pack_size = 64;

  explicit PicturePacks(const std::filesystem::path& out) : folder_(out / folder_name) {}

  // Returns the packs' names, which are hashes of what they show. So a pack that an earlier run
  // wrote for the same images is used again.
  std::vector<std::string> write(const Images& images, std::span<const int> order, int side) const;
  // Removes the other packs, and no other file.
  void keep_only(const std::vector<std::string>& names) const;

 private:
  std::string write_one(const Images& images, std::span<const int> which, int side) const;

  std::filesystem::path folder_;
};

}  // namespace parsimony
