#include "workflows/data/data.h"

#include <zlib.h>

#include <cstring>
#include <set>

#include "models/registry.h"

#include "datasets/cub.h"
#include "datasets/folder_tree.h"
#include "datasets/image_files.h"
#include "datasets/label_table.h"
#include "datasets/splits.h"
#include "kernels/host_memory.h"
#include "workflows/settings/recipes.h"

namespace parsimony {
namespace {

void add_unlabeled(Data& data, const std::vector<ImageFile>& files, ReadOptions options) {
  options.decoding = data.train.decoding;
  options.listing = data.listing;
  data.unlabeled.families = {};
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
  const FolderTree tree = FolderTree::scan(folder, data.listing);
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
  identity["bit_depth"] = as_read.train.decoding.bit_depth;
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
  // Nor does it for a run that needs each image only once, for its frozen features.
  const bool sees_once = !settings.data.flip && settings.data.crop == 0 &&
                         settings.data.resized_crop == 1 && trains_only_last_layer(settings);
  const std::size_t worth_keeping = sees_once ? std::size_t{64} << 20
                                    : !on_gpu && settings.data.image_size >= 128
                                        ? std::size_t{1} << 30
                                        : SIZE_MAX;
  return {.image_size = settings.data.image_size,
          .seed = settings.seed_of_splits(),
          .max_bytes = room,
          .threads = settings.device.threads,
          .progress = decoding_stage(),
          .decoding = {.bicubic = find_model(settings.model.name).bicubic,
                       .framing = settings.data.framing,
                       .bit_depth = settings.data.bit_depth,
                       .scaled = settings.data.scaled_decoding},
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

static Dataset read_set(const Settings& settings, const Device& device,
                        const Precedent& precedent) {
  ReadOptions options = read_options(settings, device);
  options.listing = precedent.listing;
  options.test_share = 0;
  int& bit_depth = options.decoding.bit_depth;
  if (bit_depth == 0) bit_depth = precedent.bit_depth;
  if (bit_depth == 0 && (settings.data.spread || !settings.data.unlabeled.empty())) {
    for (const std::string& folder : {settings.data.folder, settings.data.unlabeled}) {
      if (std::filesystem::is_directory(folder))
        bit_depth = std::max(bit_depth, bit_depth_in_use(find_images(folder), options.threads));
    }
  }
  return settings.data.folder.empty() ? embedded_dataset(options)
                                      : read_dataset(settings.data.folder, options);
}

Dataset DataCache::read(const Settings& s, const Device& device, const Precedent& precedent) {
  const std::string key = to_text(
      {s.data.folder, find_flag("labels")->get(s), s.data.image_size, s.data.framing,
       s.data.bit_depth, s.data.scaled_decoding, precedent.bit_depth, s.data.skip_bad_images,
       find_model(s.model.name).bicubic, precedent.listing.layout != nullptr,
       precedent.listing.verbatim, s.data.encoding, s.data.spread, s.data.unlabeled});
  const std::scoped_lock lock(mutex_);
  if (!sets_.contains(key)) sets_[key] = read_set(s, device, precedent);
  return sets_[key];
}

// Moves a share of the training images to `to`: those at `places` if the run has stored them.
// Returns how many more a draw would have taken.
static int hold_out(Data& data, Images& to, double share, std::uint64_t seed,
                    std::vector<int>& places) {
  const Partition split =
      data.is_divided ? Partition::holding_out(places, data.train.count())
                      : stratified_split(data.train.labels, share, seed, data.train.families);
  places = split.held_out;
  to = data.train.select(split.held_out);
  data.train = data.train.select(split.kept);
  return split.passed_over;
}

static void note_reading(Data& data, const Settings& settings) {
  if (const int bits = data.train.decoding.bit_depth;
      settings.data.bit_depth == 0 && bits > 0 && bits < 16)
    data.notes.push_back(fmt::format("the 16-bit files use {} bits, and are scaled by that", bits));
  if (data.train.from_fixed_camera)
    data.notes.emplace_back(
        "each class's images are nearly alike, as from a fixed camera, so only true copies count "
        "as one image");
  if (data.has_splits && settings.data.test_share != Settings().data.test_share)
    data.notes.emplace_back(
        "warning: --test-share has no effect, since this set has test images of its own");
  if (data.has_splits || settings.data.test_share == 0) return;
  data.notes.push_back(data.test.count() > 0
                           ? fmt::format("test images: {:g}% of each class, drawn from seed {}, "
                                         "with copies and bursts kept together",
                                         100 * settings.data.test_share, settings.seed_of_splits())
                           : "there are no test images, since every image that could be held out "
                             "is a copy of another, or was learnt from by --init");
}

Images Data::train_without_guesses() const {
  std::vector<int> given;
  for (int i = 0; i < train.count(); ++i) {
    if (guessed.empty() || !guessed.contains(train.files[i].path)) given.push_back(i);
  }
  return train.select(given);
}

void Data::drop_guesses() {
  if (guessed.empty()) return;
  Images given = train_without_guesses();
  if (given.count() == 0)
    throw Error(
        "the run's labels are all guesses from names, and no score counts those as truth. "
        "`parsimony-inspect evaluate` takes true ones with --data or --labels");
  if (given.count() < train.count())
    note("only guesses, and so not taken as true: the labels of {}",
         counted(train.count() - given.count(), "training image"));
  train = std::move(given);
}

Data read_data(const Settings& settings, const Device& device, const Precedent& precedent,
               DataCache* cache) {
  Dataset set =
      cache ? cache->read(settings, device, precedent) : read_set(settings, device, precedent);
  const std::vector parts = {&set.train, &set.validation, &set.test};
  const std::optional<Division>& stored = precedent.division;
  stored ? stored->restore_order(set) : find_families(parts, precedent.inherited);
  const Division division = stored ? *stored : Division::of(set);
  for (Images* images : parts) {
    images->from_fixed_camera = division.from_fixed_camera;
    if (!precedent.draws_by_family) images->families = {};
  }
  Data data{
      .format = std::move(set.format),
      .classes = std::move(set.classes),
      .train = std::move(set.train),
      .test = std::move(set.test),
      .validation = std::move(set.validation),
      .notes = std::move(set.notes),
      .has_splits = !set.test_is_drawn,
      .listing = precedent.listing,
      .division = division,
      .is_divided = stored.has_value(),
      .guessed = guessed_files(settings.data.folder, settings.data.labels, settings.data.encoding)};
  if (!data.has_splits) {
    check_can_draw(data.train, settings.data.test_share, settings.data.folder);
    data.division.passed_for_test += hold_out(data, data.test, settings.data.test_share,
                                              settings.seed_of_splits(), data.division.test);
  }
  note_reading(data, settings);
  data.identity = identity_of(data);
  return data;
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
    if (std::set(data.train.labels.begin(), data.train.labels.end()).size() ==
        data.train.labels.size())
      throw UsageError("--validation needs a class with at least two training images");
    data.division.passed_for_validation +=
        hold_out(data, data.validation, settings.data.validation, settings.seed_of_splits(),
                 data.division.validation);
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

void leave_out_learnt(Data& selected, KnownImages learnt) {
  selected.test_left_out = selected.division.passed_for_test;
  selected.validation_left_out = selected.division.passed_for_validation;
  if (selected.test.count() + selected.validation.count() == 0) return;
  learnt.add(selected.train);
  learnt.add(selected.unlabeled);
  for (Images* images : {&selected.validation, &selected.test}) {
    const Partition split = learnt.cover(*images);
    if (split.held_out.empty()) continue;
    if (images == &selected.test && !selected.is_of_folders()) {
      selected.test_copies = images->select(split.held_out);
      continue;
    }
    (images == &selected.test ? selected.test_left_out : selected.validation_left_out) +=
        static_cast<int>(split.held_out.size());
    *images = images->select(split.kept);
  }
}

Settings only_labelled(Settings settings) {
  settings.data.unlabeled.clear();
  settings.data.spread = false;
  return settings;
}

}  // namespace parsimony
