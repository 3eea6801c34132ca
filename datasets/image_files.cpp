#include "datasets/image_files.h"

#include <fmt/ranges.h>
#include <omp.h>
#include <stb_image_write.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/framing.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_image_file_bytes = std::size_t{1} << 30;

// Files that decode, and may not give what their owner expects.
class Oddities {
 public:
  void add(const ImageFile& file, const Picture& picture, const Decoding& decoding) {
    if (picture.has_more_pages) paged_.push_back(file.path);
    if (decoding.bit_depth > 0 || picture.brightest_of_16_bits == 0 ||
        picture.brightest_of_16_bits >= 1 << 14)
      return;
    dark_.push_back(file.path);
    brightest_ = std::max<unsigned>(brightest_, picture.brightest_of_16_bits);
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    const int bits = std::max<int>(std::bit_width(brightest_), 8);
    if (!dark_.empty())
      lines.push_back(
          fmt::format("warning: 16-bit images with values only from 0 to {} of 65535 are nearly "
                      "black ({}); if they use {} bits, train with --bit-depth {}",
                      brightest_, list_of(dark_, 2), bits, bits));
    if (!paged_.empty())
      lines.push_back("warning: only the first page is used of " + list_of(paged_, 2));
    return lines;
  }

 private:
  std::vector<fs::path> dark_, paged_;
  unsigned brightest_ = 0;
};

// Returns the picture without its pixels.
Picture decode_into(const ImageFile& file, const Images& like, std::uint8_t* to) {
  Picture picture = picture_of(file, like.channels, like.decoding);
  frame_into({picture.pixels.data(), picture.width, picture.height,
              static_cast<std::size_t>(picture.width) * like.channels},
             like, to);
  picture.pixels = std::vector<std::uint8_t>();
  return picture;
}

bool stays(std::size_t count, const Images& like, const ReadOptions& options) {
  return static_cast<double>(count) * like.image_size() <=
         static_cast<double>(options.stream_above);
}

void check_fits(std::size_t count, const Images& like, const ReadOptions& options) {
  // Streaming holds a few batches, so it is no help if a few images are already too many.
  const std::size_t held = stays(count, like, options) ? count : std::min<std::size_t>(count, 16);
  if (static_cast<double>(held) * like.image_size() <= static_cast<double>(options.max_bytes))
    return;
  fail(
      "{} images of {} x {} take {:.0f} MB, and memory has room for {:.0f} MB of images; "
      "--image-size {} would fit",
      count, like.width, like.height, 1e-6 * count * like.image_size(), options.max_bytes / 1e6,
      static_cast<int>(std::sqrt(options.max_bytes / count / like.channels)));
}

Images decode_or_check(std::span<const ImageFile> files, const Images& like,
                       const ReadOptions& options, bool keep_pixels,
                       std::vector<std::string>& problems, Oddities& oddities) {
  const int count = static_cast<int>(files.size());
  const std::size_t size = like.image_size();
  Images images{like.height, like.width, like.channels,
                std::vector<std::uint8_t>(keep_pixels ? count * size : 0)};
  images.decoding = options.decoding;
  std::vector<std::string> errors(count);
  std::vector<std::uint32_t> checksums(count);
  std::vector<Picture> pictures(count);
  std::atomic<int> done = 0;
  std::atomic<bool> stopped = false;
  std::exception_ptr stop;
#pragma omp parallel for schedule(dynamic) \
    num_threads(options.threads > 0 ? options.threads : omp_get_max_threads())
  for (int i = 0; i < count; ++i) {
    if (stopped) continue;
    try {
      std::vector<std::uint8_t> passing(keep_pixels ? 0 : size);
      std::uint8_t* const to = keep_pixels ? &images.pixels[i * size] : passing.data();
      pictures[i] = decode_into(files[i], images, to);
      checksums[i] = crc32_z(0, to, size);
    } catch (const std::bad_alloc&) {
      errors[i] = files[i].path.string() + ": there is no memory to decode it";
    } catch (const std::exception& error) {
      errors[i] = error.what();
    }
    ++done;
    try {
      if (options.progress && omp_get_thread_num() == 0) options.progress(done, count);
    } catch (...) {
      stop = std::current_exception();  // nothing may be thrown out of a parallel loop
      stopped = true;
    }
  }
  if (stop) std::rethrow_exception(stop);
  if (options.progress) options.progress(count, count);
  for (int i = 0; i < count; ++i) {
    if (!errors[i].empty()) {
      problems.push_back(display_name(errors[i]));
      continue;
    }
    if (keep_pixels && images.count() < i)
      std::copy_n(&images.pixels[i * size], size, &images.pixels[images.count() * size]);
    oddities.add(files[i], pictures[i], options.decoding);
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

Picture picture_of(const ImageFile& file, int channels, const Decoding& decoding) {
  if (is_symlink(file.path) && !exists(file.path))
    fail("{}: is a link that leads nowhere", file.path.string());
  return parse_file(file.path, max_image_file_bytes, [&](std::string_view bytes) {
    Picture whole =
        decode_picture(bytes, channels, decoding.bit_depth > 0 ? decoding.bit_depth : 16);
    if (!file.box) return whole;
    const auto clip = [](double position, int limit) {
      return static_cast<int>(std::clamp<double>(std::round(position), 0, limit));
    };
    const int left = clip(file.box->left, whole.width),
              right = clip(file.box->left + file.box->width, whole.width);
    const int top = clip(file.box->top, whole.height),
              bottom = clip(file.box->top + file.box->height, whole.height);
    if (left >= right || top >= bottom)
      fail("its bounding box holds none of its {} x {} pixels", whole.width, whole.height);
    Picture part{right - left,        bottom - top, channels, {}, whole.brightest_of_16_bits,
                 whole.has_more_pages};
    for (int row = top; row < bottom; ++row)
      part.pixels.insert(part.pixels.end(), whole.at(row, left), whole.at(row, right));
    return part;
  });
}

Images decode_good_images(std::span<const ImageFile> files, const Images& like,
                          const ReadOptions& options, std::vector<std::string>& problems) {
  check_fits(files.size(), like, options);
  Oddities oddities;
  Images images =
      decode_or_check(files, like, options, stays(files.size(), like, options), problems, oddities);
  if (options.warn) std::ranges::for_each(oddities.warnings(), options.warn);
  return images;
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
  Oddities oddities;
  int before = 0;
  ReadOptions counting_all = options;
  counting_all.progress = [&](int done, int) {
    if (options.progress) options.progress(before + done, total);
  };
  for (const auto& [files, images] :
       {std::pair{train, &data.train}, std::pair{validation, &data.validation},
        std::pair{test, &data.test}}) {
    *images =
        decode_or_check(files, like, counting_all, stays(total, like, options), problems, oddities);
    before += static_cast<int>(files.size());
  }
  if (!options.skip_bad_images) refuse_bad_files(problems);
  for (const std::string& problem : problems) data.notes.push_back("skipped " + problem);
  std::ranges::copy(oddities.warnings(), std::back_inserter(data.notes));
}

void load_images(const Images& images, std::span<const int> which, std::uint8_t* to, int threads) {
  std::vector<std::exception_ptr> errors(which.size());
#pragma omp parallel for schedule(dynamic) \
    num_threads(threads > 0 ? threads : omp_get_max_threads())
  for (std::size_t i = 0; i < which.size(); ++i) {
    try {
      std::uint8_t* const pixels = to + i * images.image_size();
      decode_into(images.files[which[i]], images, pixels);
      if (crc32_z(0, pixels, images.image_size()) != images.checksums[which[i]])
        fail("{}: has changed since the data was read", images.files[which[i]].path.string());
    } catch (const std::exception&) {
      errors[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

Images load_images(Images images) {
  if (!images.streamed()) return images;
  std::vector<int> all(images.count());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::uint8_t> pixels(all.size() * images.image_size());
  load_images(images, all, pixels.data());
  images.pixels = std::move(pixels);
  return images;
}

std::vector<ImageFile> find_images(const fs::path& folder, int label) {
  return FolderTree::scan(folder).all_images(label);
}

void resize_arrays(Dataset& data, const ReadOptions& options) {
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
      frame_into({images->image(i).data(), images->width, images->height,
                  static_cast<std::size_t>(images->width) * like.channels},
                 like, &resized.pixels[i * like.image_size()]);
    }
    *images = std::move(resized);
  }
}

static void append_bytes(void* to, void* bytes, int size) {
  static_cast<std::string*>(to)->append(static_cast<char*>(bytes), size);
}

std::string encode_jpeg(const Images& one_image) {
  std::string jpeg;
  stbi_write_jpg_to_func(append_bytes, &jpeg, one_image.width, one_image.height, one_image.channels,
                         one_image.pixels.data(), 91);
  return jpeg;
}

std::string encode_png(const Images& one_image) {
  std::string png;
  if (stbi_write_png_to_func(append_bytes, &png, one_image.width, one_image.height,
                             one_image.channels, one_image.pixels.data(), 0) == 0) {
    fail("there is no memory for a PNG of {} x {}", one_image.width, one_image.height);
  }
  return png;
}

}  // namespace parsimony
