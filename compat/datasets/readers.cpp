// Frozen: a run that an earlier release stored resumes only on exactly the images that it took.
#include "datasets/readers.h"

#include <stb_image.h>

#include <algorithm>
#include <regex>

#include "datasets/files/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

std::vector<ImageFile> version_1_images(const fs::path& folder, int label = -1) {
  static const std::regex suffix("\\.(jpe?g|jfif|png|bmp|gif|tga|ppm|pgm|webp|tiff?|heic|avif)",
                                 std::regex::icase);
  std::vector<ImageFile> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (is_clutter(entry->path())) {
      entry.disable_recursion_pending();
    } else if (std::regex_match(entry->path().extension().string(), suffix) &&
               !entry->is_directory()) {
      files.push_back({entry->path(), label});
    }
  }
  std::ranges::sort(files, {}, &ImageFile::path);
  return files;
}

// The first of `names`, in any letter case, that is a folder of class folders.
std::optional<fs::path> split_folder(const fs::path& folder,
                                     std::initializer_list<const char*> names) {
  const auto has_images = [](const fs::path& path) { return !version_1_images(path).empty(); };
  for (const char* name : names) {
    for (const fs::path& path : subfolders(folder)) {
      if (strcasecmp(path.filename().c_str(), name) == 0 &&
          std::ranges::any_of(subfolders(path), has_images))
        return path;
    }
  }
  return std::nullopt;
}

std::vector<ImageFile> list_split(const fs::path& folder, std::vector<std::string>& classes) {
  std::vector<ImageFile> files;
  for (const fs::path& class_folder : subfolders(folder)) {
    const std::string name = class_folder.filename().string();
    const auto label = std::ranges::find(classes, name) - classes.begin();
    const std::vector<ImageFile> members = version_1_images(class_folder, static_cast<int>(label));
    if (!members.empty() && label == std::ssize(classes)) classes.push_back(name);
    files.insert(files.end(), members.begin(), members.end());
  }
  return files;
}

FolderLayout version_1_layout(const fs::path& folder) {
  FolderLayout layout;
  const auto train = split_folder(folder, {"train", "training"}),
             test = split_folder(folder, {"test", "testing", "val", "valid", "validation"});
  layout.train = list_split(train.value_or(folder), layout.classes);
  if (train && test) layout.test = list_split(*test, layout.classes);
  return layout;
}

// By stb alone, with no regard to orientation, transparency or maxval.
Picture version_1_picture(std::string_view bytes, int channels) {
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int size = static_cast<int>(bytes.size());
  int width = 0, height = 0, stored = 0;
  const bool safe =
      stbi_info_from_memory(data, size, &width, &height, nullptr) != 0 &&
      std::max(width, std::abs(height)) <= max_image_side &&
      (image_format_of(bytes) != "PNM" || stbi_is_16_bit_from_memory(data, size) == 0);
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      safe ? stbi_load_from_memory(data, size, &width, &height, &stored, channels) : nullptr,
      stbi_image_free);
  if (!pixels) return decode_picture(bytes, channels);
  return {width,
          height,
          channels,
          {pixels.get(), pixels.get() + std::size_t{1} * width * height * channels}};
}

}  // namespace

Readers readers_of(const Decoding& decoding) {
  // Version 1's fingerprint is of all the pixels at once.
  if (decoding.as_version_1 || decoding.revision == 1)
    return {.layout = version_1_layout, .decode = version_1_picture, .can_stream = false};
  return {};
}

}  // namespace parsimony
