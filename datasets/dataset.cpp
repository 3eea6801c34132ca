#include "datasets/dataset.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "datasets/cub.h"
#include "datasets/files/input.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

using Reader = Dataset (*)(const fs::path&, const ReadOptions&);

Reader reader_for(const fs::path& folder) {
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
    for (const fs::path& path : level)
      std::ranges::copy(subfolders(path), std::back_inserter(below));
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
  if (!find_images(folder).empty()) return read_class_folders(folder, options);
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
  Images result{.height = height, .width = width, .channels = channels, .decoding = decoding};
  result.pixels.reserve(streamed() ? 0 : indices.size() * image_size());
  for (const int i : indices) {
    if (!streamed()) result.pixels.insert(result.pixels.end(), image(i).begin(), image(i).end());
    result.labels.push_back(labels[i]);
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
  if (std::ssize(files) == count()) return;
  if (!keeps_pixels) fail("images from arrays cannot join files that are too many for memory");
  files = {};
  checksums = {};
}

bool holds_published_set(const fs::path& folder) { return !find_published(folder).empty(); }

Dataset read_dataset(const fs::path& folder, const ReadOptions& options) {
  Dataset data = read_any(folder, options);
  if (data.train.count() == 0) fail("{}: has no training images", folder.string());
  if (data.test.count() == 0 && (!data.test_is_drawn || options.test_share > 0))
    fail("{}: has no test images{}", folder.string(),
         data.test_is_drawn ? ", since no class has two; --test-share 0 trains without" : "");
  resize_arrays(data, options);
  std::ranges::transform(data.classes, data.classes.begin(), display_name);
  return data;
}

std::vector<std::vector<int>> shuffled_by_class(std::span<const int> labels, std::uint64_t seed) {
  std::vector<std::vector<int>> members;
  std::mt19937_64 random(seed);  // std::shuffle's draws would differ between standard libraries
  for (int i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] < 0) continue;
    if (labels[i] >= std::ssize(members)) members.resize(labels[i] + 1);
    std::vector<int>& list = members[labels[i]];
    list.push_back(i);
    std::swap(list.back(), list[random() % list.size()]);
  }
  return members;
}

Partition stratified_split(std::span<const int> labels, double fraction, std::uint64_t seed) {
  Partition result;
  for (const std::vector<int>& members : shuffled_by_class(labels, seed)) {
    if (members.empty()) continue;
    const long size = std::ssize(members);
    const long held = std::min(std::max(std::lround(fraction * size), 1L), size - 1);
    result.held_out.insert(result.held_out.end(), members.begin(), members.begin() + held);
    result.kept.insert(result.kept.end(), members.begin() + held, members.end());
  }
  std::ranges::sort(result.kept);
  std::ranges::sort(result.held_out);
  return result;
}

}  // namespace parsimony
