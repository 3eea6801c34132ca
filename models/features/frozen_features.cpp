#include "models/features/frozen_features.h"

#include <fstream>
#include <sstream>
#include <unordered_map>

#include "datasets/image_files.h"
#include "engine/files/hash.h"
#include "kernels/gate/cache.h"

namespace parsimony {
namespace {

// Every batch has one size, so that an image's values do not depend on its company.
constexpr int feature_batch = 16, images_at_once = 2 * feature_batch;
constexpr Index widest_cached = 4096;

std::uint64_t key_of(const Images& images, int i) {
  if (images.files.empty()) return stable_hash(images.image(i));
  const auto& [path, label, box] = images.files[i];
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  // A set that has been read stands for its pixels then, whatever has become of the file.
  if (!images.checksums.empty() && bytes.view().empty()) return images.checksums[i];
  return stable_hash(bytes.view()) ^ (box ? stable_hash(std::span(&*box, 1)) : 0);
}

// Records of a key, a check, and the values. They are only appended, a whole write at a time, so
// processes may share the file. A damaged one fails its check and is computed again.
class FeatureFile {
 public:
  FeatureFile(std::filesystem::path path, Index width) : path_(std::move(path)), values_(width) {}

  template <class Visit>
  void read(const Visit& visit) {
    std::ifstream file(path_, std::ios::binary);
    for (Heading heading{};
         file.read(reinterpret_cast<char*>(&heading), sizeof heading) &&
         file.read(reinterpret_cast<char*>(values_.data()), bytes() - sizeof heading);) {
      if (heading.check == (heading.key ^ stable_hash(values_))) visit(heading.key, values_);
    }
  }

  void add(std::uint64_t key, std::span<const float> values) {
    const Heading heading{key, key ^ stable_hash(values)};
    pending_.append(reinterpret_cast<const char*>(&heading), sizeof heading);
    pending_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }

  // A failure costs only time.
  void flush() {
    std::error_code missing;
    create_directories(path_.parent_path(), missing);
    const std::uintmax_t size = file_size(path_, missing);
    if (!missing && size % bytes() != 0)
      pending_.insert(0, bytes() - size % bytes(), 0);  // after a torn record
    std::ofstream(path_, std::ios::binary | std::ios::app) << std::exchange(pending_, {});
  }

 private:
  struct Heading {
    std::uint64_t key, check;
  };
  std::size_t bytes() const { return sizeof(Heading) + values_.size() * sizeof(float); }

  std::filesystem::path path_;
  std::vector<float> values_;
  std::string pending_;
};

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
  std::string identity =
      fmt::format("{} {} {} {} {} {} {} {} {} {}", network.name(), to_string(network.image()),
                  model_.device().backend().identity(), kernel_build(),
                  stable_hash(preprocessing_.mean), stable_hash(preprocessing_.scale),
                  preprocessing_.bgr, how.bicubic, static_cast<int>(how.framing), how.bit_depth);
  for (const Node& node : std::span(network.nodes()).first(node_ + 1)) {
    identity += "\n" + node.description;
    for (const int i : node.parameters)
      identity += fmt::format(" {}", stable_hash(model_.parameters()[i].download()));
  }
  return user_cache() / "features" / fmt::format("{:016x}", stable_hash(identity));
}

void FrozenFeatures::compute(const Images& images, const Take& take,
                             std::vector<std::string>* problems) const {
  const std::filesystem::path path = cache_file(images);
  std::vector<std::uint64_t> keys(images.count());
  std::unordered_map<std::uint64_t, std::vector<int>> waiting;
  Stage reading("looking for features");
  for (int i = 0; i < images.count(); ++i) {
    waiting[keys[i] = path.empty() ? i : key_of(images, i)].push_back(i);
    reading.reach(i, images.count());
  }

  const auto hand_out = [&](std::uint64_t key, std::span<const float> values) {
    if (const auto found = waiting.extract(key)) {
      for (const int image : found.mapped()) take(image, values);
    }
  };
  FeatureFile file(path, width_);
  file.read(hand_out);

  std::vector<int> missing;
  missing.reserve(waiting.size());
  for (const auto& [key, copies] : waiting) missing.push_back(copies.front());
  std::ranges::sort(missing);
  if (!missing.empty())
    note("features: computing {}{}", counted(missing.size(), "image"),
         std::ssize(missing) < images.count() ? fmt::format(" of {}", images.count()) : "");
  Stage stage("features");
  const bool only_listed = images.streamed() && images.checksums.empty();
  for (std::size_t first = 0; first < missing.size(); first += images_at_once) {
    const auto done = static_cast<Index>(first), all = std::ssize(missing);
    stage.reach(done, all, done > 0 && done % round_up<Index>(all / 20 + 1, 256) == 0);
    const std::span<const int> some = std::span(missing).subspan(
        first, std::min<std::size_t>(images_at_once, missing.size() - first));
    Images part = images.select(some);
    part.labels.assign(some.begin(), some.end());
    if (only_listed) {
      for (std::size_t i = 0; i < some.size(); ++i) part.files[i].label = some[i];
      const ReadOptions how{.threads = options_.threads, .decoding = images.decoding};
      part = problems ? decode_good_images(part.files, images, how, *problems)
                      : decode_images(part.files, images, how);
    }
    if (part.count() == 0) continue;
    const Points rows =
        extract_features(model_, on_device(model_.device(), part, preprocessing_, options_.threads),
                         node_, {.batch = feature_batch});
    if (!std::ranges::all_of(rows.values, [](float value) { return std::isfinite(value); }))
      throw Error("these weights give features that are not finite");
    for (int i = 0; i < part.count(); ++i) {
      hand_out(keys[part.labels[i]], rows[i]);
      if (options_.writes_cache) file.add(keys[part.labels[i]], rows[i]);
    }
    if (options_.writes_cache) file.flush();
  }
  // Copies of a bad file were not tried.
  for (const auto& [key, copies] : waiting) {
    for (std::size_t i = 1; problems && i < copies.size(); ++i)
      problems->push_back(images.files[copies[i]].path.string() + ": cannot be decoded either");
  }
}

Points FrozenFeatures::of(const Images& images) const {
  Points rows = Points::zeros(images.count(), static_cast<int>(width_));
  compute(images, [&](int image, std::span<const float> values) { rows.add_to(image, values); });
  return rows;
}

Points FrozenFeatures::of(Images& images, std::vector<std::string>& problems) const {
  Points rows = Points::zeros(images.count(), static_cast<int>(width_));
  std::vector<int> good;
  const auto take = [&](int image, std::span<const float> values) {
    rows.add_to(image, values);
    good.push_back(image);
  };
  compute(images, take, &problems);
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
  // The pixels of files are read again if they are needed, so they are not held twice.
  auto listed = std::make_shared<Images>(images);
  if (!listed->files.empty()) listed->pixels = std::vector<std::uint8_t>();
  const auto all_rows = [features = *this, listed, count] {
    Buffer<float> rows(features.model_.device(), count);
    features.compute(*listed, [&](int image, std::span<const float> values) {
      rows.upload(values, image * features.width_);
    });
    return rows;
  };
  set.cache({node_, model_.network().nodes()[node_].output, all_rows});
}

}  // namespace parsimony
