#include "apps/common/setup.h"

#include <omp.h>

#include <thread>

#include "engine/checkpoint.h"
#include "models/networks.h"

namespace parsimony {

Device open_device(const Settings& settings, const Team& team) {
  static const std::map<std::string, DeviceChoice> choices = {
      {"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"cuda", DeviceChoice::cuda}};
  static const std::map<std::string, ConvProvider> providers = {{"auto", ConvProvider::automatic},
                                                                {"gemm", ConvProvider::gemm},
                                                                {"cudnn", ConvProvider::cudnn}};
  int threads = static_cast<int>(settings.threads);
  if (threads == 0 && team.local_size() > 1) {
    threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / team.local_size(),
                         1, omp_get_max_threads());
  }
  FastPaths disabled;
  for (const std::string& name : comma_separated(settings.disable)) {
    for (std::size_t i = 0; i < disabled.size(); ++i)
      disabled[i] = disabled[i] || name == fast_path_names[i] || name == "all";
  }
  return Device(choices.at(settings.device),
                {threads, settings.precision == "fp32" ? Precision::fp32 : Precision::tf32,
                 providers.at(settings.conv), team.local_rank(), disabled});
}

void note_device(const Device& device, const Team& team) {
  note("device: {}{}{}", device.backend().description(),
       team.size() > 1 ? fmt::format(", in each of {} processes", team.size()) : "",
       device.why_not_gpu().empty() ? ""
                                    : fmt::format(" (no GPU is used: {})", device.why_not_gpu()));
}

Network make_network(const Settings& settings, const Shape& image, int classes,
                     std::span<const float> mean) {
  const auto dropout = static_cast<float>(settings.dropout);
  if (settings.model == "alexnet") return alexnet(image, classes, dropout);
  if (settings.model == "alexnet-torchvision") return alexnet_torchvision(image, classes, dropout);
  if (settings.model == "autoencoder") return autoencoder(image, mean, dropout);
  return cifarnet(image, classes, {static_cast<float>(settings.conv_std), dropout});
}

Preprocessing make_preprocessing(const Settings& settings, const Data& data) {
  if (settings.model == "autoencoder") return {};
  if (settings.model == "alexnet-torchvision") {
    if (data.image().c != 3)
      throw Error("alexnet-torchvision needs colour images, and these are grey");
    return torchvision_preprocessing();
  }
  const bool caffe = settings.model == "alexnet";
  return {mean_image(data.image(), data.train.pixels, caffe), {caffe ? 1 : 1.0F / 255}, caffe};
}

ClusterMode cluster_mode(const std::string& name) {
  static const std::map<std::string, ClusterMode> modes = {{"none", ClusterMode::none},
                                                           {"sample", ClusterMode::sample},
                                                           {"spatial", ClusterMode::spatial},
                                                           {"channel", ClusterMode::channel}};
  return modes.at(name);
}

ClusterMode cluster_mode(const Settings& settings, int layer) {
  const std::vector<std::string> names = comma_separated(settings.cluster);
  return cluster_mode(names[std::min<std::size_t>(layer, names.size() - 1)]);
}

TrainingOptions training_options(const Settings& s, const Network& network) {
  TrainingOptions options{
      .batch = static_cast<int>(s.batch),
      .schedule = {s.lr, s.lr_decay, s.lr_decay_every},
      .momentum = static_cast<float>(s.momentum),
      .weight_decay = static_cast<float>(s.weight_decay),
      .decov = static_cast<float>(s.decov),
      .cluster = {.mode = cluster_mode(s, 0),
                  .k = static_cast<int>(s.clusters),
                  .lambda = {s.lambda.begin(), s.lambda.end()},
                  .alpha = static_cast<float>(s.alpha),
                  .empty = s.empty == "shrink" ? EmptyRule::shrink : EmptyRule::keep,
                  .reseed_every = s.reseed_every,
                  .temperature = static_cast<float>(s.temperature),
                  .unroll = static_cast<int>(s.unroll)},
      .seed = static_cast<std::uint64_t>(s.seed),
      .shuffle = s.shuffle,
      .augmentation = {s.flip, static_cast<int>(s.crop)}};
  const auto modes = std::ssize(comma_separated(s.cluster));
  if (modes > 1 && modes != network.layer_count())
    throw UsageError("--cluster has {} modes, and {} takes one, or one for each of {} layers",
                     modes, network.name(), network.layer_count());
  for (int i = 0; i < network.layer_count(); ++i)
    options.cluster.layer_modes.push_back(cluster_mode(s, i));
  if (s.crop >= std::min(network.image().h, network.image().w))
    throw UsageError("--crop {} would shift images of {} x {} out of view", s.crop,
                     network.image().w, network.image().h);
  try {
    lambda_per_layer(network, options.cluster);
  } catch (const Error& error) {
    throw UsageError("--{}", error.what());
  }
  return options;
}

MemoryNeed memory_needed(const Network& network, const TrainingOptions& options, const Data& data,
                         const Team& team, const Device& device) {
  Device counter(open_counting_backend());
  Model model(counter, network);
  const ImageSet one_image(counter, data.image(), data.train.image(0), std::vector{0}, {});
  TrainingOptions local = options;
  local.batch = ceil_div(options.batch, team.size());
  Trainer trainer(model, one_image, local);
  trainer.step();
  Index saved = 2 * model.values().size(), largest = 0;
  for (int i = 0; i < network.layer_count(); ++i) {
    const Index centers = trainer.clusters(i) ? trainer.clusters(i)->centers().size() : 0;
    saved += centers;
    largest = std::max({largest, centers, network.layers()[i].weight.size()});
  }
  constexpr std::size_t scratch = 48 << 20;
  return {counter.reserved_bytes() + device.backend().spare_limit() + data.train.pixels.size() +
              data.test.pixels.size() + data.validation.pixels.size() +
              data.unlabeled.pixels.size(),
          sizeof(float) * (saved + 2 * largest) + scratch};
}

}  // namespace parsimony
