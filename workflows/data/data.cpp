#include "workflows/data/data.h"

#include <zlib.h>

#include <cstring>
#include <set>

#include "models/registry.h"

#include "datasets/cub.h"
#include "datasets/folder_tree.h"
#include "kernels/host_memory.h"

namespace parsimony {
namespace {

void add_unlabeled(Data& data, const std::vector<ImageFile>& files, ReadOptions options) {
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
    files = images_under(std::filesystem::canonical(settings.data.folder), data);
  }
  if (!settings.data.unlabeled.empty())
    std::ranges::copy(images_under(settings.data.unlabeled, data), std::back_inserter(files));
  std::set<std::string> taken;
  for (const Images* images : {&data.train, &data.validation, &data.test}) {
    for (const ImageFile& file : images->files) taken.insert(file.path);
  }
  std::erase_if(files, [&](const ImageFile& file) { return !taken.insert(file.path).second; });
  return files;
}

// The stage lasts as long as the options that hold it.
std::function<void(int, int)> decoding_stage() {
  return [stage = std::make_shared<Stage>("decoding")](int done, int total) {
    stage->reach(done, total);
  };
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

std::string fingerprint_of(const Data& selected) {
  std::uint64_t hash = 0;
  const auto add = [&](const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    for (std::size_t at = 0; at < bytes.size(); at += sizeof hash) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
      hash = Random{hash}.bits(word);
    }
  };
  for (const Images* images : {&selected.train, &selected.unlabeled}) {
    images->streamed() ? add(images->checksums) : add(images->pixels);
    add(images->labels);
  }
  return fmt::format("{:016x}", hash);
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
      !on_gpu && settings.data.image_size >= 128 ? std::size_t{1} << 30 : SIZE_MAX;
  return {.image_size = settings.data.image_size,
          .seed = settings.seed_of_splits(),
          .max_bytes = room,
          .threads = settings.device.threads,
          .progress = decoding_stage(),
          .decoding = {.bicubic = find_model(settings.model.name).bicubic,
                       .framing = settings.data.framing,
                       .bit_depth = settings.data.bit_depth},
          .skip_bad_images = settings.data.skip_bad_images,
          .stream_above = settings.device.image_memory > 0
                              ? static_cast<std::size_t>(settings.device.image_memory) << 20
                              : std::min(room, worth_keeping),
          .test_share = settings.data.test_share,
          .labels = settings.data.labels,
          .warn = [](const std::string& line) { note("{}", line); },
          .labels_are_partial = settings.data.spread,
          .encoding = settings.data.encoding};
}

static Dataset read_set(const Settings& settings, const Device& device, FindLayout layout) {
  ReadOptions options = read_options(settings, device);
  options.layout = layout;
  return settings.data.folder.empty() ? embedded_dataset(options)
                                      : read_dataset(settings.data.folder, options);
}

static Data identified(Dataset set, const Settings& settings) {
  if (set.test_is_drawn && settings.data.test_share > 0) {
    set.notes.push_back(fmt::format("test images: {:g}% of each class, drawn from seed {}",
                                    100 * settings.data.test_share, settings.seed_of_splits()));
  } else if (!set.test_is_drawn && settings.data.test_share != Settings().data.test_share) {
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

Data read_data(const Settings& settings, const Device& device, FindLayout layout) {
  return identified(read_set(settings, device, layout), settings);
}

Data DataCache::read(const Settings& s, const Device& device, FindLayout layout) {
  const std::string key =
      to_text({s.data.folder, s.data.labels, s.data.image_size, s.data.framing, s.data.bit_depth,
               s.data.skip_bad_images, find_model(s.model.name).bicubic, layout != nullptr,
               s.data.encoding, s.data.test_share > 0, s.data.spread});
  std::unique_lock lock(mutex_);
  if (!sets_.contains(key)) sets_[key] = read_set(s, device, layout);
  Dataset set = sets_[key];
  lock.unlock();
  if (set.test_is_drawn) draw_test_images(set, s.seed_of_splits(), s.data.test_share);
  return identified(std::move(set), s);
}

Data select_data(Data data, const Settings& settings, const Device& device) {
  const std::vector<ImageFile> more = settings.data.spread ? files_without_labels(data, settings)
                                      : settings.data.unlabeled.empty()
                                          ? std::vector<ImageFile>()
                                          : images_under(settings.data.unlabeled, data);
  if (!settings.data.seen_classes.empty()) {
    const ClassSplit split =
        read_class_split(settings.data.seen_classes == "paper" ? "" : settings.data.seen_classes,
                         static_cast<int>(data.classes.size()));
    for (Images* images : {&data.train, &data.validation, &data.test}) {
      if (images->count() > 0 && (*images = of_classes(*images, split.train)).count() == 0)
        throw Error("--seen-classes leaves no images");
    }
  }
  if (settings.data.validation > 0 && data.validation.count() == 0) {
    const Partition split =
        stratified_split(data.train.labels, settings.data.validation, settings.seed_of_splits());
    if (split.held_out.empty())
      throw UsageError("--validation needs a class with at least two training images");
    data.validation = data.train.select(split.held_out);
    data.train = data.train.select(split.kept);
  }
  data.unlabeled = data.train.select({});
  if (settings.data.labeled > 0) {
    const auto classes = std::ssize(std::set(data.train.labels.begin(), data.train.labels.end()));
    if (settings.data.labeled < classes || settings.data.labeled > data.train.count())
      throw UsageError("--labeled {} is not from {} (one per class) to {} (every training image)",
                       settings.data.labeled, classes, data.train.count());
    const Partition split =
        balanced_subset(data.train.labels, settings.data.labeled, settings.seed_of_splits());
    if (settings.clustering.has_modes() || settings.data.spread)
      data.unlabeled = data.train.select(split.held_out);
    std::ranges::fill(data.unlabeled.labels, -1);
    data.train = data.train.select(split.kept);
  }
  ReadOptions options = read_options(settings, device);
  if (settings.data.spread && data.is_of_folders())
    options.stream_above = 0;  // their features will do
  if (!more.empty()) add_unlabeled(data, more, options);
  return data;
}

Settings only_labelled(Settings settings) {
  settings.data.unlabeled.clear();
  settings.data.spread = false;
  return settings;
}

}  // namespace parsimony
