#include "apps/common/data.h"

#include <zlib.h>

#include <algorithm>
#include <numeric>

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
  const bool shares_host_memory = device.backend().kind() != "cuda";
  return {.image_size = static_cast<int>(settings.image_size),
          .seed = settings.seed_of_splits(),
          .max_bytes = std::min(device.backend().available_bytes() / 2,
                                host_memory_limit() / (shares_host_memory ? 3 : 2)),
          .threads = static_cast<int>(settings.threads),
          .skip_bad_images = settings.skip_bad_images};
}

Data read_data(const Settings& settings, const Device& device, bool as_version_1, bool silent) {
  ProgressBar bar("decoding", 0, silent);
  ReadOptions options = read_options(settings, device);
  options.progress = [&](int done, int total) { bar.show(done, total); };
  options.decoding.as_version_1 = as_version_1;
  Dataset set =
      settings.data.empty() ? embedded_dataset(options) : read_dataset(settings.data, options);
  Data data{std::move(set.format), std::move(set.classes),    std::move(set.train),
            std::move(set.test),   std::move(set.validation), {},
            std::move(set.notes)};
  data.identity = identity_of(data);
  return data;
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
