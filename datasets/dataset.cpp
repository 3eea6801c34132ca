#include "datasets/dataset.h"

#include <zlib.h>

#include <algorithm>

#include "datasets/cub.h"
#include "datasets/families.h"
#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/splits.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

using Reader = Dataset (*)(const fs::path&, const ReadOptions&);

Reader reader_for(const fs::path& folder) {
  if (!may_be_listed(folder)) return nullptr;
  if (holds_idx(folder)) return read_idx;
  if (holds_cifar(folder)) return read_cifar;
  if (holds_cub(folder)) return read_cub;
  return nullptr;
}

// The published data sets at the shallowest level that has any: the folder, or one or two below.
std::vector<fs::path> find_published(const fs::path& folder) {
  std::vector<fs::path> level = {folder};
  for (int depth = 0;; ++depth) {
    std::vector<fs::path> found;
    std::ranges::copy_if(level, std::back_inserter(found),
                         [](const fs::path& path) { return reader_for(path) != nullptr; });
    if (!found.empty() || depth == 2) return found;
    std::vector<fs::path> below;
    for (const fs::path& path : level) {
      if (may_be_listed(path)) std::ranges::copy(subfolders(path), std::back_inserter(below));
    }
    std::erase_if(below, is_system_folder);
    level = std::move(below);
  }
}

void refuse_archive(const fs::path& path) {
  const fs::path extension = path.extension();
  if (extension != ".tgz" && extension != ".tar" && extension != ".zip" &&
      path.stem().extension() != ".tar")
    return;
  naming(path, [&] {
    refuse_web_page(read_start(path, 512));
    fail("is an archive that is still packed; unpack it and give the folder");
  });
}

void note_images_beside(const fs::path& taken, const fs::path& folder,
                        std::vector<std::string>& notes) {
  if (taken == folder) return;
  notes.push_back("taken from " + taken.string());
  std::vector<fs::path> others;
  for (const ImageFile& file : find_images(folder)) {
    if (*file.path.lexically_relative(taken).begin() == "..") others.push_back(file.path);
  }
  if (!others.empty()) notes.push_back("not used, being outside it: " + list_of(others));
}

Dataset read_any(const fs::path& folder, const ReadOptions& options) {
  if (!fs::exists(folder)) fail("{}: no such folder", folder.string());
  if (!fs::is_directory(folder)) {
    refuse_archive(folder);
    fail("{}: is a file; give the folder that holds the data set", folder.string());
  }
  if (!options.labels.empty()) return read_class_folders(folder, options);
  const std::vector<fs::path> found = find_published(folder);
  if (found.size() > 1)
    fail("{}: holds several data sets, such as {} and {}; give one of them", folder.string(),
         found[0].string(), found[1].string());
  if (found.size() == 1) {
    Dataset data = reader_for(found[0])(found[0], options);
    note_images_beside(found[0], folder, data.notes);
    return data;
  }
  if (!FolderTree::scan(folder, options.listing).all_images().empty())
    return read_class_folders(folder, options);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    refuse_archive(entry.path());
  fail("{}: holds no IDX, CIFAR or CUB-200-2011 files, and no class folders with images",
       folder.string());
}

}  // namespace

std::uint32_t Images::checksum(std::size_t i) const {
  return streamed() ? checksums[i] : crc32_z(0, image(i).data(), image_size());
}

Images Images::select(std::span<const int> indices) const {
  Images result{.height = height,
                .width = width,
                .channels = channels,
                .decoding = decoding,
                .from_fixed_camera = from_fixed_camera};
  result.pixels.reserve(streamed() ? 0 : indices.size() * image_size());
  for (const int i : indices) {
    if (!streamed()) result.pixels.insert(result.pixels.end(), image(i).begin(), image(i).end());
    result.labels.push_back(labels[i]);
    if (std::ssize(keys) == count()) result.keys.push_back(keys[i]);
    if (std::ssize(families) == count()) result.families.push_back(families[i]);
    if (std::ssize(files) != count()) continue;
    result.files.push_back(files[i]);
    if (!checksums.empty()) result.checksums.push_back(checksums[i]);
  }
  return result;
}

void Images::append(const Images& more) {
  if (more.count() == 0) return;
  const bool keeps_pixels = !streamed() && !more.streamed();
  const auto extend = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  keeps_pixels ? extend(pixels, more.pixels) : void(pixels = {});
  extend(labels, more.labels);
  extend(files, more.files);
  extend(checksums, more.checksums);
  extend(keys, more.keys);
  families = {};
  if (std::ssize(files) == count()) return;
  if (!keeps_pixels) fail("images from arrays cannot join files that are too many for memory");
  files = {};
  checksums = {};
}

bool holds_published_set(const fs::path& folder) { return !find_published(folder).empty(); }

Dataset read_dataset(const fs::path& folder, const ReadOptions& options) {
  Dataset data = read_any(folder, options);
  if (data.train.count() == 0) fail("{}: has no training images", folder.string());
  if (data.test.count() == 0 && !data.test_is_drawn)
    fail("{}: has no test images", folder.string());
  if (data.test_is_drawn && options.test_share > 0) {
    check_can_draw(data.train, options.test_share, folder);
    find_families({&data.train});
    const Partition split =
        stratified_split(data.train.labels, options.test_share, options.seed, data.train.families);
    data.test = data.train.select(split.held_out);
    data.train = data.train.select(split.kept);
  }
  resize_arrays(data, options);
  std::ranges::transform(data.classes, data.classes.begin(), display_name);
  return data;
}

}  // namespace parsimony
