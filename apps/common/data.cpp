#include "apps/common/data.h"

#include <algorithm>
#include <numeric>

#include "apps/common/progress.h"
#include "datasets/cub.h"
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

Images read_unlabeled(const std::filesystem::path& folder, const Images& like,
                      const ReadOptions& options) {
  if (!is_directory(folder)) throw Error("--unlabeled {}: no such folder", folder.string());
  const std::vector<ImageFile> files = find_images(folder);
  if (files.empty()) throw Error("--unlabeled {}: holds no images", folder.string());
  return decode_images(files, like, options);
}

}  // namespace

std::string Data::fingerprint() const {
  std::uint64_t hash = 0;
  const auto add = [&](const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    for (std::size_t at = 0; at < bytes.size(); at += sizeof hash) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
      hash = Random{hash}.bits(word);
    }
  };
  for (const Images* images : {&train, &unlabeled}) {
    add(images->pixels);
    add(images->labels);
  }
  return fmt::format("{:016x}", hash);
}

ReadOptions read_options(const Settings& settings, const Device& device) {
  const bool shares_host_memory = device.backend().kind() != "cuda";
  return {.image_size = static_cast<int>(settings.image_size),
          .seed = static_cast<std::uint64_t>(settings.seed),
          .max_bytes = std::min(device.backend().available_bytes() / 2,
                                host_memory_limit() / (shares_host_memory ? 3 : 2)),
          .threads = static_cast<int>(settings.threads)};
}

Data read_data(const Settings& settings, const Device& device, bool silent) {
  ProgressBar bar("decoding", 0, silent);
  ReadOptions options = read_options(settings, device);
  options.progress = [&](int done, int total) { bar.show(done, total); };
  Dataset set =
      settings.data.empty() ? embedded_dataset(options) : read_dataset(settings.data, options);
  return {std::move(set.format), std::move(set.classes), std::move(set.train), std::move(set.test)};
}

Data select_data(Data data, const Settings& settings, const Device& device) {
  if (!settings.seen_classes.empty()) {
    const ClassSplit split =
        read_class_split(settings.seen_classes == "paper" ? "" : settings.seen_classes,
                         static_cast<int>(data.classes.size()));
    data.train = of_classes(data.train, split.train);
    data.test = of_classes(data.test, split.train);
  }
  if (settings.validation > 0) {
    const Partition split = stratified_split(data.train.labels, settings.validation, settings.seed);
    if (split.held_out.empty())
      throw UsageError("--validation needs a class with at least two training images");
    data.validation = data.train.select(split.held_out);
    data.train = data.train.select(split.kept);
  }
  data.unlabeled = data.train.select({});
  if (settings.labeled > 0) {
    const Partition split = balanced_subset(data.train, settings.labeled, settings.seed);
    if (settings.cluster != "none") data.unlabeled = data.train.select(split.held_out);
    std::ranges::fill(data.unlabeled.labels, -1);
    data.train = data.train.select(split.kept);
  }
  if (!settings.unlabeled.empty())
    data.unlabeled.append(
        read_unlabeled(settings.unlabeled, data.train, read_options(settings, device)));
  return data;
}

}  // namespace parsimony
