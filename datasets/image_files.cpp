#include "datasets/image_files.h"

#include <fmt/ranges.h>
#include <stb_image_write.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "datasets/files/in_parallel.h"
#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/framing.h"
#include "datasets/likeness/sketch.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_image_file_bytes = std::size_t{1} << 30;

// A large file is looked at before it is read, since it may be a film under an image's name.
std::string bytes_of(const ImageFile& file) {
  if (is_symlink(file.path) && !exists(file.path)) fail("is a link that leads nowhere");
  if (const std::size_t size = is_regular_file(file.path) ? file_size(file.path) : 0;
      size > max_image_file_bytes / 16 && size <= max_image_file_bytes &&
      folded(file.path.extension()) != ".tga" && image_format_of(read_start(file.path, 32)).empty())
    fail("has {} bytes, and does not start like an image", size);
  return read_whole(file.path, max_image_file_bytes);
}

Picture inside_box(Picture whole, const Box& box) {
  const auto clip = [](double position, int limit) {
    return static_cast<int>(std::clamp<double>(std::round(position), 0, limit));
  };
  const int left = clip(box.left, whole.width), right = clip(box.left + box.width, whole.width),
            top = clip(box.top, whole.height), bottom = clip(box.top + box.height, whole.height);
  if (left >= right || top >= bottom)
    fail("its bounding box holds none of its {} x {} pixels", whole.width, whole.height);
  std::vector<std::uint8_t> part;
  for (int row = top; row < bottom; ++row)
    part.insert(part.end(), whole.at(row, left), whole.at(row, right));
  whole.pixels = std::move(part);
  whole.width = right - left;
  whole.height = bottom - top;
  return whole;
}

// Twice the pixels that the framing needs. The floor gives every smaller input the same picture,
// and so the same sketch.
int least_side_for(const Images& like) {
  const int side = std::max(like.width, like.height);
  return std::max(2 * (like.decoding.framing == Framing::center ? side * 8 / 7 : side), 512);
}

// Gives the file its hash, or throws if it has another.
Picture read_picture(ImageFile& file, int channels, const Decoding& decoding, int least_side) {
  return naming(file.path, [&] {
    const std::string bytes = bytes_of(file);
    const ContentHash now = ContentHash::of(bytes), before = std::exchange(file.hash, now);
    if (before.is_known() && before != now) fail("has changed since the data was read");
    Picture whole =
        decode_picture(bytes, channels, decoding.bit_depth > 0 ? decoding.bit_depth : 16,
                       decoding.scaled && !file.box ? least_side : 0);
    return file.box ? inside_box(std::move(whole), *file.box) : whole;
  });
}

// Calls work(i) for each file, and returns what it threw for each, or nothing.
std::vector<std::string> errors_of(std::span<const ImageFile> files, const ReadOptions& options,
                                   const std::function<void(int)>& work) {
  std::vector<std::string> errors(files.size());
  in_parallel(files.size(), {options.threads, options.progress}, [&](int i) {
    try {
      work(i);
    } catch (const std::bad_alloc&) {
      errors[i] = display_name(files[i].path.string() + ": there is no memory to decode it");
    } catch (const std::exception& error) {
      errors[i] = display_name(error.what());
    }
  });
  return errors;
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

// `like` has the decoding.
Images decode_or_check(std::span<const ImageFile> listed, const Images& like,
                       const ReadOptions& options, bool keep_pixels,
                       std::vector<std::string>& problems) {
  const std::size_t size = like.image_size();
  Images images = like.select({});
  images.pixels.resize(keep_pixels ? listed.size() * size : 0);
  std::vector<ImageFile> files(listed.begin(), listed.end());
  std::vector<std::uint32_t> checksums(files.size());
  const std::vector<std::string> errors = errors_of(listed, options, [&](int i) {
    std::vector<std::uint8_t> passing(keep_pixels ? 0 : size);
    std::uint8_t* const to = keep_pixels ? &images.pixels[i * size] : passing.data();
    const Picture picture =
        read_picture(files[i], like.channels, like.decoding, least_side_for(like));
    frame_into(picture, like, to);
    checksums[i] = crc32_z(0, to, size);
    files[i].sketch = std::make_shared<Sketch>(Sketch::of(picture));
  });
  for (int i = 0; i < std::ssize(files); ++i) {
    if (!errors[i].empty()) {
      problems.push_back(errors[i]);
      continue;
    }
    if (options.listing.keeps && !options.listing.keeps(files[i])) continue;
    if (keep_pixels && images.count() < i)
      std::copy_n(&images.pixels[i * size], size, &images.pixels[images.count() * size]);
    images.labels.push_back(files[i].label);
    images.keys.push_back(files[i].sketch->pixels);
    images.checksums.push_back(checksums[i]);
    images.files.push_back(std::move(files[i]));
  }
  images.pixels.resize(keep_pixels ? images.count() * size : 0);
  return images;
}

// With the options' decoding, and a bit depth for all of `files`.
Images decoded_like(const Images& like, std::span<const ImageFile> files,
                    const ReadOptions& options) {
  Images blank{.height = like.height,
               .width = like.width,
               .channels = like.channels,
               .decoding = options.decoding,
               .from_fixed_camera = like.from_fixed_camera};
  if (blank.decoding.bit_depth == 0)
    blank.decoding.bit_depth = bit_depth_in_use(files, options.threads);
  return blank;
}

void note_pages(const std::vector<const Images*>& parts,
                const std::function<void(const std::string&)>& note) {
  std::vector<fs::path> paged;
  for (const Images* images : parts) {
    for (const ImageFile& file : images->files) {
      if (file.sketch->has_more_pages != 0) paged.push_back(file.path);
    }
  }
  if (note && !paged.empty())
    note("warning: only the first page or frame is used of " + list_of(paged, 2));
}

void refuse_bad_files(const std::vector<std::string>& problems) {
  if (problems.size() == 1) fail("{} (--skip-bad-images leaves it out)", problems[0]);
  if (!problems.empty())
    fail("{} images are bad (--skip-bad-images leaves them out): {}", problems.size(),
         fmt::join(problems, "; "));
}

}  // namespace

Picture picture_of(ImageFile file, int channels, const Decoding& decoding, int least_side) {
  return read_picture(file, channels, decoding, least_side);
}

int bit_depth_in_use(std::span<const ImageFile> files, int threads) {
  std::atomic<int> depth = 0;
  // A bad file is named when it is decoded.
  errors_of(files, {.threads = threads}, [&](int i) {
    if (depth == 16 || !may_have_16_bits(read_start(files[i].path, 32))) return;
    const std::string bytes = bytes_of(files[i]);
    if (!has_16_bits(bytes)) return;
    const unsigned brightest = decode_picture(bytes).brightest_of_16_bits;
    const int bits = brightest == 0 ? 0 : std::max<int>((std::bit_width(brightest) + 1) / 2 * 2, 8);
#pragma omp critical(bit_depth)
    depth = std::max(depth.load(), bits);
  });
  return depth;
}

void hash_files(std::vector<ImageFile>& files, const ReadOptions& options,
                std::vector<std::string>& problems) {
  const std::vector<std::string> errors = errors_of(files, options, [&](int i) {
    files[i].hash = {};
    files[i].hash = naming(files[i].path, [&] { return ContentHash::of(bytes_of(files[i])); });
  });
  std::ranges::copy_if(errors, std::back_inserter(problems),
                       [](const std::string& line) { return !line.empty(); });
  std::erase_if(files, [](const ImageFile& file) { return !file.hash.is_known(); });
}

Images decode_good_images(std::span<const ImageFile> files, const Images& like,
                          const ReadOptions& options, std::vector<std::string>& problems) {
  check_fits(files.size(), like, options);
  Images images = decode_or_check(files, decoded_like(like, files, options), options,
                                  stays(files.size(), like, options), problems);
  note_pages({&images}, options.warn);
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
  std::vector<ImageFile> all;
  for (const std::span<const ImageFile> files : {train, validation, test})
    all.insert(all.end(), files.begin(), files.end());
  const int total = static_cast<int>(all.size());
  check_fits(total, {options.side(), options.side(), 3}, options);
  const Images like = decoded_like({options.side(), options.side(), 3}, all, options);
  std::vector<std::string> problems;
  int before = 0;
  ReadOptions counting_all = options;
  counting_all.progress = [&](int done, int) {
    if (options.progress) options.progress(before + done, total);
  };
  for (const auto& [files, images] :
       {std::pair{train, &data.train}, std::pair{validation, &data.validation},
        std::pair{test, &data.test}}) {
    *images = decode_or_check(files, like, counting_all, stays(total, like, options), problems);
    before += static_cast<int>(files.size());
  }
  if (!options.skip_bad_images) refuse_bad_files(problems);
  for (const std::string& problem : problems) data.notes.push_back("skipped " + problem);
  note_pages({&data.train, &data.validation, &data.test},
             [&](const std::string& line) { data.notes.push_back(line); });
}

void load_images(const Images& images, std::span<const int> which, std::uint8_t* to, int threads) {
  in_parallel(which.size(), {threads}, [&](int i) {
    std::uint8_t* const pixels = to + i * images.image_size();
    ImageFile file = images.files[which[i]];
    file.hash = {};  // other bytes will do, if they give the same pixels
    frame_into(read_picture(file, images.channels, images.decoding, least_side_for(images)), images,
               pixels);
    if (crc32_z(0, pixels, images.image_size()) != images.checksums[which[i]])
      fail("{}: has changed since the data was read", file.path.string());
  });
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
    for (int i = 0; i < images->count(); ++i)
      images->keys.push_back(XXH3_64bits(images->image(i).data(), images->image_size()));
    if (images->height == like.height && images->width == like.width) continue;
    Images resized{like.height, like.width, like.channels,
                   std::vector<std::uint8_t>(images->count() * like.image_size()), images->labels};
    for (int i = 0; i < images->count(); ++i) {
      frame_into({images->image(i).data(), images->width, images->height,
                  static_cast<std::size_t>(images->width) * like.channels},
                 like, &resized.pixels[i * like.image_size()]);
    }
    resized.keys = std::move(images->keys);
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
