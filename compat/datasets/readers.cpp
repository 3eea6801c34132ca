// Frozen: a run that an earlier release stored resumes only on exactly the images that it took.
#include "datasets/readers.h"

#include <stb_image.h>

#include <algorithm>
#include <regex>

#include "datasets/decode/tiff_file.h"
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

bool is_os2_bitmap(std::string_view bytes) {
  return image_format_of(bytes) == "BMP" && bytes[14] == 12;
}

constexpr std::string_view xmp_key = "tiff:Orientation";

Picture revision_2_picture(std::string_view bytes, int channels, int bit_depth);

// By stb alone, with no regard to orientation, transparency or maxval.
Picture version_1_picture(std::string_view bytes, int channels, int bit_depth) {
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
  if (!pixels)
    return is_os2_bitmap(bytes) ? decode_picture(bytes, channels)
                                : revision_2_picture(bytes, channels, bit_depth);
  return {width,
          height,
          channels,
          {pixels.get(), pixels.get() + std::size_t{1} * width * height * channels}};
}

// With libtiff's guesses, stb's short palettes, and no orientation from XMP.
Picture revision_2_picture(std::string_view bytes, int channels, int bit_depth) {
  if (is_os2_bitmap(bytes)) return version_1_picture(bytes, channels, bit_depth);
  if (image_format_of(bytes) == "TIFF")
    return upright(tiff_as_rgba(TiffFile(bytes, false)), channels);
  std::string without_xmp(bytes);
  for (std::size_t at = 0; (at = without_xmp.find(xmp_key, at)) != std::string::npos;)
    without_xmp[at] = ' ';
  return decode_picture(without_xmp, channels);
}

FolderLayout revision_2_layout(const fs::path& folder) {
  return find_layout_by(folder, {.normalizes_names = false, .holds_out_beside_classes = false});
}

bool is_misread(const ImageFile& file, const Images& like) try {
  if (like.decoding.revision == 2 &&
      !parse_file(file.path, SIZE_MAX - 1, [](std::string_view bytes) {
        return image_format_of(bytes) == "TIFF" || is_os2_bitmap(bytes) ||
               bytes.find(xmp_key) != std::string_view::npos;
      }))
    return false;
  const Picture then = picture_of(file, like.channels, like.decoding),
                now = picture_of(file, like.channels, {});
  // JPEG decoders differ by some levels at sharp edges.
  const auto is_near = [&](int a, int b) {
    return std::abs(a - b) <= (like.decoding.revision == 1 ? 32 : 2);
  };
  return then.width != now.width || !std::ranges::equal(then.pixels, now.pixels, is_near);
} catch (const std::exception&) {
  return true;
}

}  // namespace

std::vector<fs::path> misread_files(const Images& images) {
  if (images.decoding.revision == Decoding::latest) return {};
  std::vector<char> misread(images.files.size());
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < misread.size(); ++i)
    misread[i] = is_misread(images.files[i], images) ? 1 : 0;
  std::vector<fs::path> paths;
  for (std::size_t i = 0; i < misread.size(); ++i) {
    if (misread[i] != 0) paths.push_back(images.files[i].path);
  }
  return paths;
}

Readers readers_of(const Decoding& decoding) {
  // Version 1's fingerprint is of all the pixels at once.
  if (decoding.as_version_1 || decoding.revision == 1)
    return {.layout = version_1_layout, .decode = version_1_picture, .can_stream = false};
  if (decoding.revision == 2) return {.layout = revision_2_layout, .decode = revision_2_picture};
  return {};
}

}  // namespace parsimony
