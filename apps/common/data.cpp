#include "apps/common/data.h"

#include <omp.h>
#include <zlib.h>

#include <algorithm>
#include <numeric>

#include "apps/app.h"
#include "apps/common/data_identity.h"
#include "apps/common/progress.h"
#include "datasets/cub.h"
#include "datasets/folder_tree.h"
#include "kernels/host_memory.h"

namespace parsimony {
namespace {

Images of_classes(const Images& images, const std::vector<int>& classes) {
  std::vector<int> indices;
  for (int i = 0; i < images.count(); ++i) {
    if (std::ranges::binary_search(classes, images.labels[i])) indices.push_back(i);
  }
  if (indices.empty()) throw Error("--seen-classes leaves no images");
  return images.select(indices);
}

// Takes one image from each class in turn until `count` are kept.
Partition balanced_subset(const Images& images, std::int64_t count, std::uint64_t seed) {
  std::vector<std::vector<int>> classes = shuffled_by_class(images.labels, seed);
  std::erase(classes, std::vector<int>{});
  if (count < std::ssize(classes) || count > images.count()) {
    throw UsageError("--labeled {} is not from {} (one per class) to {} (every training image)",
                     count, classes.size(), images.count());
  }
  Partition result;
  for (std::size_t round = 0;
       std::ssize(result.kept) + std::ssize(result.held_out) < images.count(); ++round) {
    for (const std::vector<int>& members : classes) {
      if (round < members.size())
        (std::ssize(result.kept) < count ? result.kept : result.held_out).push_back(members[round]);
    }
  }
  std::ranges::sort(result.kept);
  std::ranges::sort(result.held_out);
  return result;
}

void add_unlabeled(Data& data, const std::filesystem::path& folder, ReadOptions options) {
  if (!is_directory(folder)) throw Error("--unlabeled {}: no such folder", folder.string());
  const FolderTree tree = FolderTree::scan(folder);
  const std::vector<ImageFile> files = tree.all_images();
  if (files.empty()) throw Error("--unlabeled {}: holds no images", folder.string());
  std::ranges::copy(tree.notes(), std::back_inserter(data.notes));
  options.decoding = data.train.decoding;
  std::vector<std::string> problems;
  data.unlabeled.append(options.skip_bad_images
                            ? decode_good_images(files, data.train, options, problems)
                            : decode_images(files, data.train, options));
  for (const std::string& problem : problems) data.notes.push_back("skipped " + problem);
}

}  // namespace

std::string Data::name() const {
  constexpr std::uint32_t of_mnist_test_labels = 0xEE8604D9;
  const std::vector<std::uint8_t> labels(test.labels.begin(), test.labels.end());
  return crc32_z(0, labels.data(), labels.size()) == of_mnist_test_labels ? "MNIST" : format;
}

ReadOptions read_options(const Settings& settings, const Device& device) {
  const bool on_gpu = device.backend().kind() == "cuda";
  const std::size_t room =
      std::min(device.backend().available_bytes() / 2, host_memory_limit() / (on_gpu ? 2 : 3));
  // A CPU's step on large images takes far longer than decoding them, so keeping them gains little.
  const std::size_t worth_keeping =
      !on_gpu && settings.image_size >= 128 ? std::size_t{1} << 30 : SIZE_MAX;
  return {.image_size = static_cast<int>(settings.image_size),
          .seed = settings.seed_of_splits(),
          .max_bytes = room,
          .threads = static_cast<int>(settings.threads),
          .decoding = {.bicubic = find_model(settings.model).bicubic},
          .skip_bad_images = settings.skip_bad_images,
          .stream_above = settings.image_memory > 0
                              ? static_cast<std::size_t>(settings.image_memory) << 20
                              : std::min(room, worth_keeping)};
}

static Dataset read_set(const Settings& settings, const Device& device, bool as_version_1,
                        bool silent) {
  ProgressBar bar("decoding", 0, silent);
  ReadOptions options = read_options(settings, device);
  options.progress = [&](int done, int total) { bar.show(done, total); };
  options.decoding.as_version_1 = as_version_1;
  if (as_version_1)
    options.stream_above = SIZE_MAX;  // its fingerprint is of all the pixels at once
  return settings.data.empty() ? embedded_dataset(options) : read_dataset(settings.data, options);
}

static Data identified(Dataset set, const Settings& settings) {
  if (set.test_is_drawn)
    set.notes.push_back(fmt::format("test images: a fifth of each class, drawn from seed {}",
                                    settings.seed_of_splits()));
  Data data{std::move(set.format), std::move(set.classes),    std::move(set.train),
            std::move(set.test),   std::move(set.validation), {},
            std::move(set.notes)};
  data.identity = identity_of(data);
  return data;
}

Data read_data(const Settings& settings, const Device& device, bool as_version_1, bool silent) {
  return identified(read_set(settings, device, as_version_1, silent), settings);
}

Data DataCache::read(const Settings& s, const Device& device, bool as_version_1) {
  const std::string key = fmt::format("{} {} {} {} {}", s.data, s.image_size, s.skip_bad_images,
                                      find_model(s.model).bicubic, as_version_1);
  std::unique_lock lock(mutex_);
  if (!sets_.contains(key)) sets_[key] = read_set(s, device, as_version_1, false);
  Dataset set = sets_[key];
  lock.unlock();
  if (set.test_is_drawn) draw_test_images(set, s.seed_of_splits());
  return identified(std::move(set), s);
}

ImageSet on_device(Device& device, const Images& images, const Preprocessing& preprocessing,
                   int threads) {
  const Shape image{1, images.height, images.width, images.channels};
  if (!images.streamed()) return {device, image, images.pixels, images.labels, preprocessing};
  // On a CPU the step needs the cores too.
  const int decoders = device.backend().kind() == "cuda"
                           ? threads
                           : std::max(1, (threads > 0 ? threads : omp_get_max_threads()) / 2);
  return ImageSet::streamed(device, image, images.labels, preprocessing,
                            [files = std::make_shared<const Images>(images), decoders](
                                std::span<const int> which, std::uint8_t* to) {
                              load_images(*files, which, to, decoders);
                            });
}

std::vector<float> mean_of(const Images& images, bool bgr) {
  const Shape image{1, images.height, images.width, images.channels};
  if (!images.streamed()) return mean_image(image, images.pixels, bgr);
  std::vector<std::uint64_t> sums(image.size());
  for (int first = 0; first < images.count(); first += 256) {
    std::vector<int> some(std::min(256, images.count() - first));
    std::iota(some.begin(), some.end(), first);
    const Images loaded = load_images(images.select(some));
    for (std::size_t i = 0; i < loaded.pixels.size(); ++i)
      sums[i % sums.size()] += loaded.pixels[i];
  }
  std::vector<float> mean(sums.size());
  for (Index i = 0; i < image.size(); ++i)
    mean[bgr ? i + image.c - 1 - 2 * (i % image.c) : i] =
        static_cast<float>(static_cast<double>(sums[i]) / images.count());
  return mean;
}

Data select_data(Data data, const Settings& settings, const Device& device) {
  if (!settings.seen_classes.empty()) {
    const ClassSplit split =
        read_class_split(settings.seen_classes == "paper" ? "" : settings.seen_classes,
                         static_cast<int>(data.classes.size()));
    data.train = of_classes(data.train, split.train);
    data.test = of_classes(data.test, split.train);
    if (data.validation.count() > 0) data.validation = of_classes(data.validation, split.train);
  }
  if (settings.validation > 0 && data.validation.count() == 0) {
    const Partition split =
        stratified_split(data.train.labels, settings.validation, settings.seed_of_splits());
    if (split.held_out.empty())
      throw UsageError("--validation needs a class with at least two training images");
    data.validation = data.train.select(split.held_out);
    data.train = data.train.select(split.kept);
  }
  data.unlabeled = data.train.select({});
  if (settings.labeled > 0) {
    const Partition split =
        balanced_subset(data.train, settings.labeled, settings.seed_of_splits());
    if (settings.cluster != "none") data.unlabeled = data.train.select(split.held_out);
    std::ranges::fill(data.unlabeled.labels, -1);
    data.train = data.train.select(split.kept);
  }
  if (!settings.unlabeled.empty())
    add_unlabeled(data, settings.unlabeled, read_options(settings, device));
  return data;
}

}  // namespace parsimony
