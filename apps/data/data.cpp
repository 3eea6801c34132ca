#include "apps/data/data.h"

#include <omp.h>
#include <zlib.h>

#include <set>

#include "apps/app.h"
#include "apps/similarity/points.h"
#include "apps/terminal/progress.h"
#include "datasets/cub.h"
#include "datasets/folder_tree.h"
#include "kernels/host_memory.h"

namespace parsimony {
namespace {

void add_unlabeled(Data& data, const std::vector<ImageFile>& files, ReadOptions options) {
  ProgressBar bar("decoding");
  options.progress = [&](int done, int total) { bar.show(done, total); };
  options.decoding = data.train.decoding;
  std::vector<std::string> problems;
  data.unlabeled.append(options.skip_bad_images
                            ? decode_good_images(files, data.train, options, problems)
                            : decode_images(files, data.train, options));
  for (const std::string& problem : problems) {
    if (std::ranges::count(data.notes, "skipped " + problem) == 0)
      data.notes.push_back("skipped " + problem);
  }
}

std::vector<ImageFile> images_under(const std::filesystem::path& folder, Data& data) {
  if (!is_directory(folder)) throw Error("--unlabeled {}: no such folder", folder.string());
  const FolderTree tree = FolderTree::scan(folder);
  std::ranges::copy(tree.notes(), std::back_inserter(data.notes));
  std::vector<ImageFile> files = tree.all_images();
  if (files.empty()) throw Error("--unlabeled {}: holds no images", folder.string());
  return files;
}

// Those of --data and of --unlabeled that are in none of the splits.
std::vector<ImageFile> files_without_labels(Data& data, const Settings& settings) {
  std::vector<ImageFile> files;
  if (data.is_of_folders()) {
    std::erase_if(data.notes, [](const std::string& line) { return line.starts_with("not used"); });
    files = images_under(std::filesystem::canonical(settings.data), data);
  }
  if (!settings.unlabeled.empty())
    std::ranges::copy(images_under(settings.unlabeled, data), std::back_inserter(files));
  std::set<std::string> taken;
  for (const Images* images : {&data.train, &data.validation, &data.test}) {
    for (const ImageFile& file : images->files) taken.insert(file.path);
  }
  std::erase_if(files, [&](const ImageFile& file) { return !taken.insert(file.path).second; });
  return files;
}

Json identity_of(const Data& as_read) {
  Json identity;
  std::vector<int> sizes(as_read.classes.size());
  for (const auto& [split, images] :
       {std::pair{"training", &as_read.train}, std::pair{"validation", &as_read.validation},
        std::pair{"test", &as_read.test}}) {
    identity[split] = {{"count", images->count()}, {"checksum", checksum_of(*images)}};
    for (const int label : images->labels) ++sizes.at(label);
  }
  identity["class_sizes"] = sizes;
  return identity;
}

}  // namespace

std::uint32_t selection_checksum(const Data& selected) {
  return checksum_of(selected.unlabeled, checksum_of(selected.train));
}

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
          .decoding = {.bicubic = find_model(settings.model).bicubic,
                       .framing = choice_of<Framing>(settings, "fit"),
                       .bit_depth = static_cast<int>(settings.bit_depth)},
          .skip_bad_images = settings.skip_bad_images,
          .stream_above = settings.image_memory > 0
                              ? static_cast<std::size_t>(settings.image_memory) << 20
                              : std::min(room, worth_keeping),
          .test_share = settings.test_share,
          .labels = settings.labels,
          .warn = [](const std::string& line) { note("{}", line); },
          .labels_are_partial = settings.spread};
}

static Dataset read_set(const Settings& settings, const Device& device, int revision, bool silent) {
  ProgressBar bar("decoding", 0, silent);
  ReadOptions options = read_options(settings, device);
  options.progress = [&](int done, int total) { bar.show(done, total); };
  options.decoding.revision = revision;
  return settings.data.empty() ? embedded_dataset(options) : read_dataset(settings.data, options);
}

static Data identified(Dataset set, const Settings& settings) {
  if (set.test_is_drawn && settings.test_share > 0) {
    set.notes.push_back(fmt::format("test images: {:g}% of each class, drawn from seed {}",
                                    100 * settings.test_share, settings.seed_of_splits()));
  } else if (!set.test_is_drawn && settings.test_share != Settings().test_share) {
    set.notes.emplace_back(
        "warning: --test-share has no effect, since this set has test images of its own");
  }
  Data data{std::move(set.format), std::move(set.classes),    std::move(set.train),
            std::move(set.test),   std::move(set.validation), {},
            std::move(set.notes)};
  data.identity = identity_of(data);
  data.has_splits = !set.test_is_drawn;
  return data;
}

Data read_data(const Settings& settings, const Device& device, int revision, bool silent) {
  return identified(read_set(settings, device, revision, silent), settings);
}

Data DataCache::read(const Settings& s, const Device& device, int revision) {
  const std::string key =
      to_text({s.data, s.labels, s.image_size, s.fit, s.bit_depth, s.skip_bad_images,
               find_model(s.model).bicubic, revision, s.test_share > 0, s.spread});
  std::unique_lock lock(mutex_);
  if (!sets_.contains(key)) sets_[key] = read_set(s, device, revision, false);
  Dataset set = sets_[key];
  lock.unlock();
  if (set.test_is_drawn) draw_test_images(set, s.seed_of_splits(), s.test_share);
  return identified(std::move(set), s);
}

Images random_subset(const Images& images, Index count, std::uint64_t seed) {
  return images.select(
      some_indices(images.count(), static_cast<int>(std::min<Index>(count, images.count())), seed));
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

Data select_data(Data data, const Settings& settings, const Device& device) {
  const std::vector<ImageFile> more = settings.spread ? files_without_labels(data, settings)
                                      : settings.unlabeled.empty()
                                          ? std::vector<ImageFile>()
                                          : images_under(settings.unlabeled, data);
  if (!settings.seen_classes.empty()) {
    const ClassSplit split =
        read_class_split(settings.seen_classes == "paper" ? "" : settings.seen_classes,
                         static_cast<int>(data.classes.size()));
    for (Images* images : {&data.train, &data.validation, &data.test}) {
      if (images->count() > 0 && (*images = of_classes(*images, split.train)).count() == 0)
        throw Error("--seen-classes leaves no images");
    }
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
    const auto classes = std::ssize(std::set(data.train.labels.begin(), data.train.labels.end()));
    if (settings.labeled < classes || settings.labeled > data.train.count())
      throw UsageError("--labeled {} is not from {} (one per class) to {} (every training image)",
                       settings.labeled, classes, data.train.count());
    const Partition split =
        balanced_subset(data.train.labels, settings.labeled, settings.seed_of_splits());
    if (settings.cluster != "none" || settings.spread)
      data.unlabeled = data.train.select(split.held_out);
    std::ranges::fill(data.unlabeled.labels, -1);
    data.train = data.train.select(split.kept);
  }
  ReadOptions options = read_options(settings, device);
  if (settings.spread && data.is_of_folders()) options.stream_above = 0;  // their features will do
  if (!more.empty()) add_unlabeled(data, more, options);
  return data;
}

Settings only_labelled(Settings settings) {
  settings.unlabeled.clear();
  settings.spread = false;
  return settings;
}

}  // namespace parsimony
