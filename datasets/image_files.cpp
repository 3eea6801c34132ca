#include "datasets/image_files.h"

#include <fmt/ranges.h>
#include <omp.h>
#include <stb_image_write.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "datasets/decode/picture.h"
#include "datasets/decode/resize.h"
#include "datasets/folder_tree.h"
#include "datasets/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_image_file_bytes = std::size_t{1} << 30;

bool fits(std::size_t count, const Images& like, const ReadOptions& options) {
  return static_cast<double>(count) * like.image_size() <= static_cast<double>(options.max_bytes);
}

void check_fits(std::size_t count, const Images& like, const ReadOptions& options) {
  // Streaming holds a few batches, so it is no help if a few images are already too many.
  if (fits(options.may_stream ? std::min<std::size_t>(count, 16) : count, like, options)) return;
  fail(
      "{} images of {} x {} take {:.0f} MB, and memory has room for {:.0f} MB of images; "
      "--image-size {} would fit",
      count, like.width, like.height, 1e-6 * count * like.image_size(), options.max_bytes / 1e6,
      static_cast<int>(std::sqrt(options.max_bytes / count / like.channels)));
}

Images decode_or_check(std::span<const ImageFile> files, const Images& like,
                       const ReadOptions& options, bool keep_pixels,
                       std::vector<std::string>& problems) {
  const int count = static_cast<int>(files.size());
  const std::size_t size = like.image_size();
  Images images{like.height, like.width, like.channels,
                std::vector<std::uint8_t>(keep_pixels ? count * size : 0)};
  images.decoding = options.decoding;
  std::vector<std::string> errors(count);
  std::vector<std::uint32_t> checksums(count);
  std::atomic<int> done = 0;
#pragma omp parallel for schedule(dynamic) \
    num_threads(options.threads > 0 ? options.threads : omp_get_max_threads())
  for (int i = 0; i < count; ++i) {
    try {
      std::vector<std::uint8_t> passing(keep_pixels ? 0 : size);
      std::uint8_t* const to = keep_pixels ? &images.pixels[i * size] : passing.data();
      decode_file(files[i], images, to);
      checksums[i] = crc32_z(0, to, size);
    } catch (const std::bad_alloc&) {
      errors[i] = files[i].path.string() + ": there is no memory to decode it";
    } catch (const std::exception& error) {
      errors[i] = error.what();
    }
    ++done;
    if (options.progress && omp_get_thread_num() == 0) options.progress(done, count);
  }
  if (options.progress) options.progress(count, count);
  for (int i = 0; i < count; ++i) {
    if (!errors[i].empty()) {
      problems.push_back(as_utf8(errors[i]));
      continue;
    }
    if (keep_pixels && images.count() < i)
      std::copy_n(&images.pixels[i * size], size, &images.pixels[images.count() * size]);
    images.labels.push_back(files[i].label);
    images.files.push_back(files[i]);
    images.checksums.push_back(checksums[i]);
  }
  images.pixels.resize(keep_pixels ? images.count() * size : 0);
  return images;
}

void refuse_bad_files(const std::vector<std::string>& problems) {
  if (problems.size() == 1) fail("{} (--skip-bad-images leaves it out)", problems[0]);
  if (!problems.empty())
    fail("{} images are bad (--skip-bad-images leaves them out): {}", problems.size(),
         fmt::join(problems, "; "));
}

}  // namespace

void decode_file(const ImageFile& file, const Images& like, std::uint8_t* to) {
  if (is_symlink(file.path) && !exists(file.path))
    fail("{}: is a link that leads nowhere", file.path.string());
  parse_file(file.path, max_image_file_bytes, [&](std::string_view bytes) {
    Picture picture =
        (like.decoding.as_version_1 ? decode_as_version_1 : decode_picture)(bytes, like.channels);
    const int width = picture.width, height = picture.height;
    const Box area = file.box.value_or(Box{0, 0, 1.0 * width, 1.0 * height});
    const auto clip = [](double position, int limit) {
      return static_cast<int>(std::clamp<double>(std::round(position), 0, limit));
    };
    const int left = clip(area.left, width), right = clip(area.left + area.width, width);
    const int top = clip(area.top, height), bottom = clip(area.top + area.height, height);
    if (left >= right || top >= bottom)
      fail("its bounding box holds none of its {} x {} pixels", width, height);
    resize_into({picture.at(top, left), right - left, bottom - top,
                 static_cast<std::size_t>(width) * like.channels},
                like, to);
  });
}

Images decode_good_images(std::span<const ImageFile> files, const Images& like,
                          const ReadOptions& options, std::vector<std::string>& problems) {
  check_fits(files.size(), like, options);
  return decode_or_check(files, like, options, fits(files.size(), like, options), problems);
}

Images decode_images(std::span<const ImageFile> files, const Images& like,
                     const ReadOptions& options) {
  std::vector<std::string> problems;
  Images images = decode_good_images(files, like, options, problems);
  refuse_bad_files(problems);
  return images;
}

void decode_dataset(std::span<const ImageFile> train, std::span<const ImageFile> test,
                    const ReadOptions& options, Dataset& data,
                    std::span<const ImageFile> validation) {
  const Images like{options.side(), options.side(), 3};
  const int total = static_cast<int>(train.size() + test.size() + validation.size());
  check_fits(total, like, options);
  std::vector<std::string> problems;
  int before = 0;
  ReadOptions counting_all = options;
  counting_all.progress = [&](int done, int) {
    if (options.progress) options.progress(before + done, total);
  };
  for (const auto& [files, images] :
       {std::pair{train, &data.train}, std::pair{validation, &data.validation},
        std::pair{test, &data.test}}) {
    *images = decode_or_check(files, like, counting_all, fits(total, like, options), problems);
    before += static_cast<int>(files.size());
  }
  if (!options.skip_bad_images) refuse_bad_files(problems);
  for (const std::string& problem : problems) data.notes.push_back("skipped " + problem);
}

void load_image(const Images& images, int i, std::uint8_t* to) {
  decode_file(images.files[i], images, to);
  if (crc32_z(0, to, images.image_size()) != images.checksums[i])
    fail("{}: has changed since the data was read", images.files[i].path.string());
}

Images load_images(Images images) {
  if (!images.streamed()) return images;
  std::vector<std::uint8_t> pixels(images.count() * images.image_size());
  for (int i = 0; i < images.count(); ++i) load_image(images, i, &pixels[i * images.image_size()]);
  images.pixels = std::move(pixels);
  return images;
}

std::vector<ImageFile> find_images(const fs::path& folder, int label) {
  return FolderTree::scan(folder).all_images(label);
}

void fit_to_options(Dataset& data, const ReadOptions& options) {
  if (!data.train.files.empty()) return;
  Images like{.height = data.train.height,
              .width = data.train.width,
              .channels = data.train.channels,
              .decoding = options.decoding};
  if (options.image_size > 0) like.height = like.width = options.image_size;
  check_fits(data.train.count() + data.test.count(), like, {.max_bytes = options.max_bytes});
  for (Images* images : {&data.train, &data.test}) {
    if (images->height == like.height && images->width == like.width) continue;
    Images resized{like.height, like.width, like.channels,
                   std::vector<std::uint8_t>(images->count() * like.image_size()), images->labels};
    for (int i = 0; i < images->count(); ++i) {
      resize_into({images->image(i).data(), images->width, images->height,
                   static_cast<std::size_t>(images->width) * like.channels},
                  like, &resized.pixels[i * like.image_size()]);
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
