// The pictures of the page on which groups are reviewed.
#include "workflows/grouping/page_pictures.h"

#include "datasets/image_files.h"
#include "datasets/thumbnail.h"
#include "engine/files/atomic_file.h"
#include "tests/scratch_folder.h"
#include "tests/support.h"

namespace parsimony {

TEST_CASE("a page shows only the images that are still as they were") {
  const ScratchFolder scratch;
  const auto plain_png = [](int level) {
    return encode_png({20, 60, 3, std::vector<std::uint8_t>(3600, level), {0}});
  };
  const std::vector<int> all = {0, 1, 2};
  Images images;
  for (const int i : all) {
    images.files.push_back({.path = scratch.path / fmt::format("{}.png", i),
                            .hash = ContentHash::of(plain_png(80 * i))});
    write_atomically(images.files[i].path, plain_png(80 * i));
  }
  const std::string jpeg = thumbnail_of(images.files[1], 30, 0);
  Picture small = decode_picture(jpeg);
  CHECK(std::pair(small.width, small.height) == std::pair(30, 10));
  CHECK(std::abs(*small.at(5, 5) - 80) <= 1);

  write_atomically(images.files[0].path, plain_png(255));
  remove(images.files[2].path);
  CHECK(page_pictures(images, all, 30) == std::vector<std::string>{"", as_base64(jpeg), ""});

  const PicturePacks packs(scratch.path);
  const std::vector<std::string> with_gaps = packs.write(images, all, 30);
  for (const int i : all) write_atomically(images.files[i].path, plain_png(80 * i));
  CHECK(packs.write(images, all, 30) != with_gaps);
  packs.keep_only({});
  CHECK(!exists(scratch.path / PicturePacks::folder_name));
}

}  // namespace parsimony
