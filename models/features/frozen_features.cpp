#include "models/features/frozen_features.h"

#include <map>
#include <set>

#include "datasets/files/one_ahead.h"
#include "datasets/image_files.h"
#include "engine/files/hash.h"
#include "engine/files/safetensors.h"
#include "kernels/gate/cache.h"
#include "models/features/feature_file.h"

namespace parsimony {
namespace {

constexpr int feature_batch = 16, images_at_once = 2 * feature_batch;
constexpr Index widest_cached = 4096;

// A file that has not been read has no key, and gets one that matches nothing.
ContentHash key_of(const Images& images, int i) {
  if (images.files.empty())
    return ContentHash::of(
        {reinterpret_cast<const char*>(images.image(i).data()), images.image_size()});
  const ImageFile& file = images.files[i];
  if (!file.hash.is_known()) return {0, static_cast<std::uint64_t>(i)};
  return {file.hash.high, file.hash.low ^ (file.box ? stable_hash(std::span(&*file.box, 1)) : 0)};
}

}  // namespace

FrozenFeatures::FrozenFeatures(const Model& model, int node, Preprocessing preprocessing,
                               Options options)
    : model_(model),
      node_(node),
      width_(model.network().nodes()[node].output.size()),
      preprocessing_(std::move(preprocessing)),
      options_(options) {
  options_.writes_cache = options.writes_cache && are_cached();
}

bool FrozenFeatures::are_cached() const { return width_ <= widest_cached && !user_cache().empty(); }

// Its name stands for all that decides the values.
std::filesystem::path FrozenFeatures::cache_file(const Images& images) const {
  if (!are_cached()) return {};
  const Network& network = model_.network();
  const Decoding& how = images.decoding;
  const std::string identity = fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", images.files.empty() ? "arrays" : "files",
      network.name(), to_string(network.image()), model_.device().backend().identity(),
      kernel_build(), stable_hash(preprocessing_.mean), stable_hash(preprocessing_.scale),
      preprocessing_.bgr, how.bicubic, static_cast<int>(how.framing),
      how.bit_depth > 0 ? how.bit_depth : 16, how.scaled, model_.uses_bytes());
  if (layers_->empty()) {
    for (const Node& node : std::span(network.nodes()).first(node_ + 1)) {
      *layers_ += "\n" + node.description;
      for (const int i : node.parameters)
        *layers_ += fmt::format(" {}", stable_hash(model_.parameters()[i].download()));
    }
  }
  return user_cache() / "features" / fmt::format("{:016x}", stable_hash(identity + *layers_));
}

// Each label is the image's number in `images`. Decoding refuses a file that no longer has its
// hash, so the values that are cached under a hash come from those very bytes.
Images FrozenFeatures::decoded(const Images& images, std::span<const int> some,
                               std::vector<std::string>* problems) const {
  Images part = images.select(some);
  part.labels.assign(some.begin(), some.end());
  if (!images.streamed() || !images.checksums.empty()) return part;
  for (std::size_t i = 0; i < some.size(); ++i) part.files[i].label = some[i];
  ReadOptions how{.threads = options_.threads, .decoding = images.decoding};
  if (how.decoding.bit_depth == 0) how.decoding.bit_depth = 16;  // no part may decide it for itself
  return problems ? decode_good_images(part.files, images, how, *problems)
                  : decode_images(part.files, images, how);
}

// An image's values must not depend on its company. A CPU's kernels see to that, and a GPU chooses
// its own by the batch, so there every batch is filled up.
Points FrozenFeatures::computed(const Images& part) const {
  const ImageSet set = on_device(model_.device(), part, preprocessing_, options_.threads);
  const bool fills_up = model_.device().backend().kind() != "cpu";
  const int batch =
      fills_up ? feature_batch : ceil_div(part.count(), ceil_div(part.count(), feature_batch));
  Points rows = extract_features(model_, set, node_, {.batch = batch});
  if (!are_finite(rows.values)) throw Error("these weights give features that are not finite");
  return rows;
}

void FrozenFeatures::compute(const Images& images, const Take& take,
                             std::vector<std::string>* problems) const {
  std::map<ContentHash, std::vector<int>> waiting;
  for (int i = images.count() - 1; i >= 0; --i) waiting[key_of(images, i)].push_back(i);
  const auto hand_out = [&](ContentHash key, std::span<const float> values, const Sketch* sketch) {
    if (const auto found = waiting.extract(key)) {
      for (const int image : found.mapped()) take(image, values, {sketch});
    }
  };
  FeatureFile file(cache_file(images), width_, !images.files.empty());
  file.read(hand_out);
  if (!waiting.empty())
    note("features: computing {}{}{}", counted(waiting.size(), "image"),
         std::ssize(waiting) < images.count() ? fmt::format(" of {}", images.count()) : "",
         model_.uses_bytes() ? ", in int8" : "");

  // If one file cannot be read, a copy of it gets its turn.
  for (Stage stage("features"); !waiting.empty();) {
    std::vector<int> missing;
    for (auto& [key, copies] : waiting) missing.push_back(copies.back()), copies.pop_back();
    std::ranges::sort(missing);
    const Index all = std::ssize(missing);
    const auto load = [&](Index turn) {
      const Index first = turn * images_at_once;
      return decoded(
          images, std::span(missing).subspan(first, std::min<Index>(images_at_once, all - first)),
          problems);
    };
    with_one_ahead(ceil_div<Index>(all, images_at_once), load, [&](Index turn, const Images& part) {
      const Index done = turn * images_at_once;
      stage.reach(done, all, done > 0 && done % round_up<Index>(all / 20 + 1, 256) == 0);
      if (part.count() == 0) return;
      const Points rows = computed(part);
      for (int i = 0; i < part.count(); ++i) {
        const Seen seen =
            part.files.empty() ? Seen{} : Seen{part.files[i].sketch.get(), part.files[i].hash};
        take(part.labels[i], rows[i], seen);
        hand_out(key_of(images, part.labels[i]), rows[i], seen.sketch);
        if (options_.writes_cache) file.add(key_of(part, i), rows[i], seen.sketch);
      }
      if (options_.writes_cache) file.flush();
    });
    std::erase_if(waiting, [](const auto& entry) { return entry.second.empty(); });
  }
}

bool FrozenFeatures::may_know(const Images& images) const {
  constexpr int sampled = 64;
  if (images.count() <= sampled) return true;
  std::vector<ImageFile> sample(sampled);
  for (Index i = 0; i < sampled; ++i)
    sample[i] = images.files[i * (images.count() - 1) / (sampled - 1)];
  std::vector<std::string> unreadable;
  hash_files(sample, {.threads = options_.threads}, unreadable);
  std::set<ContentHash> keys;
  for (const ImageFile& file : sample) keys.insert(file.hash);
  bool found = false;
  FeatureFile(cache_file(images), width_, true).read([&](ContentHash key, auto, auto) {
    found = found || keys.contains(key);
  });
  return found;
}

Points FrozenFeatures::of(const Images& images) const {
  Points rows = Points::zeros(images.count(), static_cast<int>(width_));
  compute(images, [&](int image, std::span<const float> values, const Seen&) {
    rows.add_to(image, values);
  });
  return rows;
}

Points FrozenFeatures::of(Images& images, std::vector<std::string>& problems) const {
  Points rows = Points::zeros(images.count(), static_cast<int>(width_));
  std::vector<int> good;
  const auto take = [&](int image, std::span<const float> values, const Seen& seen) {
    rows.add_to(image, values);
    good.push_back(image);
    if (seen.sketch) images.files[image].sketch = std::make_shared<Sketch>(*seen.sketch);
    if (seen.hash.is_known()) images.files[image].hash = seen.hash;
  };
  compute(Images(images), take, &problems);
  if (std::ssize(good) == images.count()) return rows;
  std::ranges::sort(good);
  images = images.select(good);
  return rows.select(good);
}

void FrozenFeatures::cache_in(ImageSet& set, const Images& images) const {
  Device& device = model_.device();
  const Index count = images.count() * width_;
  if (node_ == 0 || count > max_tensor_elements ||
      sizeof(float) * count > device.backend().available_bytes() / 4)
    return;
  // The pixels of many files are read again if they are needed, so that they are not held twice.
  constexpr std::size_t most_held_twice = 1 << 28;
  auto listed = std::make_shared<Images>(images);
  if (!listed->files.empty() && listed->pixels.size() > most_held_twice)
    listed->pixels = std::vector<std::uint8_t>();
  const auto all_rows = [features = *this, listed, count] {
    Buffer<float> rows(features.model_.device(), count);
    features.compute(*listed, [&](int image, std::span<const float> values, const Seen&) {
      rows.upload(values, image * features.width_);
    });
    if (!listed->files.empty()) listed->pixels = std::vector<std::uint8_t>();
    return rows;
  };
  set.cache({node_, model_.network().nodes()[node_].output, all_rows});
}

}  // namespace parsimony
