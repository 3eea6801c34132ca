#include "apps/runs/saved_run.h"

#include "apps/data/advice.h"
#include "apps/data/frozen_features.h"
#include "apps/runs/data_identity.h"
#include "apps/terminal/progress.h"
#include "engine/training/checkpoint.h"
#include "engine/training/through_centers.h"

namespace parsimony {

SavedRun::SavedRun(RunFolder folder, Device& device, bool best)
    : folder_(std::move(folder)), settings_(folder_.settings()) {
  if (!exists(folder_.checkpoint()))
    throw Error("{} has no checkpoint.safetensors yet", folder_.path.string());
  if (best && !exists(folder_.best()))
    throw Error("{} has no best.safetensors: that takes validation images and --evaluate-every",
                folder_.path.string());
  TensorFile checkpoint = read_safetensors(best ? folder_.best() : folder_.checkpoint());
  record_ = RunRecord::load(checkpoint);
  steps_done_ = checkpoint.tensor("state.steps", {2}).integers()[0];
  const std::vector<float> no_mean(record_.image.size());
  Network network =
      make_network(settings_, record_.image, static_cast<int>(record_.classes.size()), no_mean);
  modes_ = cluster_options(settings_, network).layer_modes;
  if (settings_.through_centers) {
    const int layer = mean_head_of(network).layer;
    const std::string& name = network.layers()[layer].name;
    const auto concepts = checkpoint.tensors.find(name + ".concepts");
    through_centers_ = concepts != checkpoint.tensors.end();
    if (through_centers_) {
      checkpoint.tensors[name + ".centers"] = concepts->second;
      modes_[layer] = ClusterMode::spatial;
      classify_through_centers(network, static_cast<int>(concepts->second.shape.at(0)));
    }
  }
  model_ = std::make_unique<Model>(device, std::move(network));
  load_weights(*model_, checkpoint);
  freeze(*model_, settings_);
  std::erase_if(checkpoint.tensors,
                [](const auto& entry) { return !entry.first.ends_with(".centers"); });
  centers_ = std::move(checkpoint);
}

int SavedRun::layer(const std::string& name) const {
  return name.empty() ? network().feature_layer() : layer_called(network(), name, "--layer");
}

std::vector<float> SavedRun::learned_centers(int layer) const {
  const Layer& of = network().layers()[layer];
  if (!centers_.tensors.contains(of.name + ".centers")) return {};
  const Index k = centers_.tensors.at(of.name + ".centers").shape.at(0);
  return centers_
      .tensor(of.name + ".centers", {k, rows_of(of.output, mode_of(layer), of.dense).dim})
      .floats();
}

Data SavedRun::read_data(const Moved& moved, bool only_warn) const {
  Settings source = settings_;
  const auto locate = [](std::string& path, const std::string& now, const char* what) {
    if (!now.empty()) path = now;
    if (now.empty() && !path.empty() && !std::filesystem::exists(path))
      throw Error("the run's {0} is no longer at {1}; say where it is with --{0}", what, path);
  };
  locate(source.data, moved.data, "data");
  locate(source.labels, moved.labels, "labels");
  Data data = parsimony::read_data(source, device(), record_.revision);
  std::string change = change_in_set(record_, folder_, data);
  const auto is_gone = [](const std::string& path) {
    return !path.empty() && path != "paper" && !std::filesystem::exists(path);
  };
  if (change.empty() && record_.identity.is_null() && !is_gone(source.unlabeled) &&
      !is_gone(source.seen_classes))
    change = change_in_selection(record_, select_data(data, source, device()));
  if (change.empty()) warn_of_misread_files(data);
  if (change.empty()) return data;
  if (!only_warn || data.image() != record_.image) {
    throw Error(
        "{} is other data than the run's: {}. Restore it, or give the run's data with --data",
        source.data, change);
  }
  note("warning: {} is other data than the run's: {}", source.data, change);
  return data;
}

ImageSet SavedRun::on_device(const Images& images) const {
  ImageSet set = parsimony::on_device(device(), images, record_.preprocessing);
  const FrozenFeatures frozen(model(), model().last_frozen_node(), record_.preprocessing,
                              {.writes_cache = false, .silent = true});
  if (frozen.are_cached()) frozen.keep_for(set, images);
  return set;
}

ReadOptions SavedRun::read_options(const Settings& device_settings) const {
  Settings reading = settings_;
  reading.threads = device_settings.threads;
  return parsimony::read_options(reading, device());
}

Inference SavedRun::inference(int count) const {
  Index largest = network().image().size();
  for (const Layer& layer : network().layers()) largest = std::max(largest, layer.output.size());
  const Index as_in_training = std::min<Index>(settings_.batch, (1 << 25) / largest);
  const Index most = std::clamp<Index>(std::max((1 << 23) / largest, as_in_training), 1, 100);
  return {.batch = static_cast<int>(ceil_div<Index>(count, ceil_div<Index>(count, most)))};
}

void SavedRun::for_each_feature_batch(
    const Images& images, int layer, bool relu,
    const std::function<void(std::span<const float>)>& consume) const {
  ProgressBar bar("features");
  infer_layer(
      model(), on_device(images), layer, inference(images.count()),
      [&](const Tensor& y, BatchRange range) {
        if (relu) device().run(Activate{Activation::relu, y.size(), y.data(), y.data()});
        consume(std::span<const float>(y.download()).first(range.count * y.shape().image_size()));
        bar.show(range.first + range.count, images.count());
      });
}

}  // namespace parsimony
