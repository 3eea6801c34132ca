#include "apps/runs/setup.h"

#include <omp.h>

#include <thread>

#include "apps/terminal/progress.h"
#include "engine/training/checkpoint.h"
#include "engine/training/through_centers.h"

namespace parsimony {

Device open_device(const Settings& settings, const Communicator& world) {
  int threads = static_cast<int>(settings.threads);
  if (threads == 0 && world.local_size() > 1) {
    threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / world.local_size(),
                         1, omp_get_max_threads());
  }
  BackendOptions options{.threads = threads,
                         .precision = choice_of<Precision>(settings, "precision"),
                         .conv = choice_of<ConvProvider>(settings, "conv"),
                         .gpu = world.local_rank(),
                         .own_kernels = settings.kernels == "own",
                         .say = note_over_progress};
  for (const std::string& name : comma_separated(settings.disable)) {
    if (std::ranges::count(other_family_names, name) > 0) options.disabled_families.push_back(name);
    for (std::size_t i = 0; i < fast_path_names.size(); ++i) {
      if (name == fast_path_names[i] || name == "all") options.disabled.set(i);
    }
  }
  return Device(choice_of<DeviceChoice>(settings, "device"), options);
}

void note_device(const Device& device, const Communicator& world) {
  note("device: {}{}{}", device.backend().description(),
       world.size() > 1 ? fmt::format(", in each of {} processes", world.size()) : "",
       device.why_not_gpu().empty() ? ""
                                    : fmt::format(" (no GPU is used: {})", device.why_not_gpu()));
}

Network make_network(const Settings& settings, const Shape& image, int classes,
                     std::span<const float> mean) {
  const ModelSpec& spec = find_model(settings.model);
  Network network =
      spec.build({image, classes, static_cast<float>(settings.dropout),
                  static_cast<float>(settings.conv_std), mean, settings.head == "mean"});
  if (network.layers().empty() || network.task() != spec.task)
    throw Error("{} needs a layer, and the task that it was registered with", spec.name);
  return network;
}

Network make_network(const Settings& settings, const Data& data) {
  const bool reconstructs = find_model(settings.model).task == Task::reconstruct;
  return make_network(settings, data.image(), static_cast<int>(data.classes.size()),
                      reconstructs ? mean_of(data.train, false) : std::vector<float>{});
}

Preprocessing make_preprocessing(const Settings& settings, const Data& data) {
  Preprocessing input = find_model(settings.model).input;
  if (input.mean.empty()) input.mean = mean_of(data.train, input.bgr);
  for (std::vector<float>* values : {&input.mean, &input.scale}) {
    if (data.image().c == 1 && values->size() == 3 && data.image().size() != 3)
      *values = {(*values)[1]};  // grey takes green's
  }
  return input;
}

Index steps_per_epoch(const Settings& settings, const Data& data) {
  if (settings.spread)
    return ceil_div<Index>(data.train.count() + data.unlabeled.count(), settings.batch);
  const Index labeled = data.unlabeled.count() > 0 ? (settings.batch + 1) / 2 : settings.batch;
  return ceil_div<Index>(data.train.count(), labeled);
}

Settings with_epochs_counted(Settings settings, const Data& data) {
  if (settings.epochs > 0) settings.steps = settings.epochs * steps_per_epoch(settings, data);
  return settings;
}

void freeze(const Model& model, const Settings& settings) {
  if (settings.freeze.empty()) return;
  model.freeze_through(layer_called(model.network(), settings.freeze, "--freeze"));
  if (std::ranges::all_of(model.parameters(), &Tensor::frozen))
    throw UsageError("--freeze {} leaves nothing to train", settings.freeze);
}

int node_to_keep(const Model& model, const Settings& settings) {
  const Network& network = model.network();
  const ModelSpec& spec = find_model(settings.model);
  // These may read anything, the images included.
  if (spec.task != Task::classify || spec.loss || !spec.regularizers.empty()) return 0;
  int most = settings.decov > 0 ? network.layers()[network.feature_layer()].node : INT32_MAX;
  const std::vector<float> lambda = lambda_per_layer(network, cluster_options(settings, network));
  for (int i = 0; i < network.layer_count(); ++i) {
    if (lambda[i] > 0) most = std::min(most, network.layers()[i].node);
  }
  if (settings.through_centers) most = std::min(most, mean_head_of(network).mean.index - 1);
  return model.last_frozen_node(most);
}

TrainingOptions training_options(const Settings& s, const Network& network) {
  if (s.crop >= std::min(network.image().h, network.image().w))
    throw UsageError("--crop {} would shift images of {} x {} out of view", s.crop,
                     network.image().w, network.image().h);
  const bool cosine = s.schedule == "cosine";
  return {.batch = static_cast<int>(s.batch),
          .schedule = {s.lr, s.lr_decay, cosine ? 0 : s.lr_decay_every,
                       std::llround(s.warm_up * s.steps), cosine ? s.steps : 0, s.lr_drop_at},
          .momentum = static_cast<float>(s.momentum),
          .weight_decay = static_cast<float>(s.weight_decay),
          .decov = static_cast<float>(s.decov),
          .cluster = cluster_options(s, network),
          .seed = static_cast<std::uint64_t>(s.seed),
          .shuffle = s.shuffle,
          .augmentation = {s.flip, static_cast<int>(s.crop), static_cast<float>(s.resized_crop)},
          .update = choice_of<Update>(s, "optimizer"),
          .loss = find_model(s.model).loss,
          .regularizers = find_model(s.model).regularizers,
          .balance = s.balance};
}

Rehearsal::Rehearsal(const Settings& settings, const Network& network, TrainingOptions options,
                     int batch)
    : counter(open_counting_backend(operations, choice_of<Precision>(settings, "precision"))),
      model(counter, network),
      one_image(counter, network.image(), std::vector<std::uint8_t>(network.image().size()),
                std::vector{0}, {}),
      trainer(model, one_image, (options.batch = batch, options)) {
  freeze(model, settings);
  trainer.step();
}

MemoryNeed memory_needed(const Settings& settings, const Network& network,
                         const TrainingOptions& options, const Data& data,
                         const Communicator& world, const Device& device) {
  const Rehearsal step(settings, network, options, ceil_div(options.batch, world.size()));
  const auto& [operations, counter, model, one_image, trainer] = step;
  Index saved = (options.update == Update::adamw ? 3 : 2) * model.values().size(), largest = 0;
  for (int i = 0; i < network.layer_count(); ++i) {
    const Index centers = trainer.clusters(i) ? trainer.clusters(i)->centers().size() : 0;
    saved += centers;
    largest = std::max({largest, centers, network.layers()[i].weight.size()});
  }
  const std::size_t scratch =
      (48 << 20) + 4 * options.batch * data.image().size();  // with streamed batches
  return {counter.reserved_bytes() + device.backend().spare_limit() + data.train.pixels.size() +
              data.test.pixels.size() + data.validation.pixels.size() +
              data.unlabeled.pixels.size(),
          sizeof(float) * (saved + 2 * largest) + scratch};
}

}  // namespace parsimony
