#include "datasets/image_files.h"

#include <omp.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <set>

#include "datasets/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_image_file_bytes = std::size_t{1} << 30;

bool is_image_name(const fs::path& path) {
  // Formats that stb cannot read count too: an error is better than training without them.
  static const std::set<std::string> extensions = {".jpg", ".jpeg", ".jfif", ".png", ".bmp",
                                                   ".gif", ".tga",  ".ppm",  ".pgm", ".webp",
                                                   ".tif", ".tiff", ".heic", ".avif"};
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extensions.contains(extension);
}

void resize_into(const std::uint8_t* from, int width, int height, int pitch, const Images& like,
                 std::uint8_t* to) {
  if (width == like.width && height == like.height) {
    const std::size_t line = static_cast<std::size_t>(width) * like.channels;
    for (std::size_t row = 0; row < static_cast<std::size_t>(height); ++row)
      std::copy_n(from + row * pitch, line, to + row * line);
  } else if (stbir_resize_uint8(from, width, height, pitch, to, like.width, like.height, 0,
                                like.channels) == 0) {
    fail("there is no memory to resize an image of {} x {}", width, height);
  }
}

void decode_into(std::string_view bytes, const std::optional<Box>& box, const Images& like,
                 std::uint8_t* to) {
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int size = static_cast<int>(bytes.size());
  int width = 0, height = 0, channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &channels) == 0) {
    refuse_web_page(bytes);
    fail(
        "cannot be decoded: it is not a JPEG, PNG, BMP, GIF, TGA or PNM image within the limit of "
        "{} a side",
        max_image_side);
  }
  if (std::max(width, std::abs(height)) > max_image_side)
    fail("is {} x {}, and the limit is {} a side", width, height, max_image_side);
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(data, size, &width, &height, &channels, like.channels),
      stbi_image_free);
  if (!pixels) fail("cannot be decoded: it is damaged or cut off ({})", stbi_failure_reason());

  const Box area = box.value_or(Box{0, 0, 1.0 * width, 1.0 * height});
  const auto clip = [](double position, int limit) {
    return static_cast<int>(std::clamp<double>(std::round(position), 0, limit));
  };
  const int left = clip(area.left, width), right = clip(area.left + area.width, width);
  const int top = clip(area.top, height), bottom = clip(area.top + area.height, height);
  if (left >= right || top >= bottom)
    fail("its bounding box holds none of its {} x {} pixels", width, height);
  resize_into(pixels.get() + (static_cast<std::size_t>(top) * width + left) * like.channels,
              right - left, bottom - top, width * like.channels, like, to);
}

void check_fits(std::size_t count, const Images& like, const ReadOptions& options) {
  const double bytes = static_cast<double>(count) * like.image_size();
  if (bytes <= static_cast<double>(options.max_bytes)) return;
  fail(
      "{} images of {} x {} take {:.0f} MB, and memory has room for {:.0f} MB of images; "
      "--image-size {} would fit",
      count, like.width, like.height, bytes / 1e6, options.max_bytes / 1e6,
      static_cast<int>(std::sqrt(options.max_bytes / count / like.channels)));
}

}  // namespace

Images decode_images(std::span<const ImageFile> files, const Images& like,
                     const ReadOptions& options) {
  check_fits(files.size(), like, options);
  Images images{like.height, like.width, like.channels,
                std::vector<std::uint8_t>(files.size() * like.image_size())};
  for (const ImageFile& file : files) images.labels.push_back(file.label);
  const int count = images.count();
  std::atomic<int> done = 0, first_bad = count;
  std::exception_ptr error;
#pragma omp parallel for schedule(dynamic) \
    num_threads(options.threads > 0 ? options.threads : omp_get_max_threads())
  for (int i = 0; i < count; ++i) {
    if (i > first_bad) continue;
    try {
      parse_file(files[i].path, max_image_file_bytes, [&](std::string_view bytes) {
        decode_into(bytes, files[i].box, like, &images.pixels[i * like.image_size()]);
      });
    } catch (const std::exception&) {
#pragma omp critical
      if (i < first_bad) {
        first_bad = i;
        error = std::current_exception();
      }
    }
    ++done;
    if (options.progress && omp_get_thread_num() == 0) options.progress(done, count);
  }
  if (error) std::rethrow_exception(error);
  if (options.progress) options.progress(count, count);
  return images;
}

void decode_dataset(std::span<const ImageFile> train, std::span<const ImageFile> test,
                    const ReadOptions& options, Dataset& data) {
  const Images like{options.side(), options.side(), 3};
  const int total = static_cast<int>(train.size() + test.size());
  check_fits(total, like, options);
  ReadOptions counting_both = options;
  counting_both.progress = [&](int done, int) {
    if (options.progress) options.progress(data.train.count() + done, total);
  };
  data.train = decode_images(train, like, counting_both);
  data.test = decode_images(test, like, counting_both);
}

std::vector<ImageFile> find_images(const fs::path& folder, int label) {
  std::vector<ImageFile> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (is_clutter(entry->path())) {
      entry.disable_recursion_pending();
    } else if (is_image_name(entry->path()) && !entry->is_directory()) {
      files.push_back({entry->path(), label});
    }
  }
  std::ranges::sort(files, {}, &ImageFile::path);
  return files;
}

void fit_to_options(Dataset& data, const ReadOptions& options) {
  Images like{data.train.height, data.train.width, data.train.channels};
  if (options.image_size > 0) like.height = like.width = options.image_size;
  check_fits(data.train.count() + data.test.count(), like, options);
  for (Images* images : {&data.train, &data.test}) {
    if (images->height == like.height && images->width == like.width) continue;
    Images resized{like.height, like.width, like.channels,
                   std::vector<std::uint8_t>(images->count() * like.image_size()), images->labels};
    for (int i = 0; i < images->count(); ++i) {
      resize_into(images->image(i).data(), images->width, images->height,
                  images->width * like.channels, like, &resized.pixels[i * like.image_size()]);
    }
    *images = std::move(resized);
  }
}

std::string encode_png(const Images& one_image) {
  std::string png;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<char*>(bytes), size);
  };
  if (stbi_write_png_to_func(append, &png, one_image.width, one_image.height, one_image.channels,
                             one_image.pixels.data(), 0) == 0) {
    fail("there is no memory for a PNG of {} x {}", one_image.width, one_image.height);
  }
  return png;
}

}  // namespace parsimony
