#include "workflows/runs/setup.h"

#include <omp.h>

#include <thread>

#include "engine/training/checkpoint.h"
#include "engine/training/through_centers.h"
#include "workflows/runs/precision.h"

namespace parsimony {

Device open_device(const DeviceSettings& settings, const Communicator& world) {
  check_settings({.device = settings});
  int threads = settings.threads;
  if (threads == 0 && world.local_size() > 1) {
    threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / world.local_size(),
                         1, omp_get_max_threads());
  }
  BackendOptions options{.threads = threads,
                         .precision = backend_precision(settings.precision),
                         .conv = settings.conv,
                         .gpu = world.local_rank(),
                         .own_kernels = settings.kernels == KernelSource::own,
                         .say = [take = MonitorScope::current().note](const std::string& line) {
                           if (take) take(line);
                         }};
  for (const std::string& name : settings.disable) {
    if (std::ranges::count(other_family_names, name) > 0) options.disabled_families.push_back(name);
    for (std::size_t i = 0; i < fast_path_names.size(); ++i) {
      if (name == fast_path_names[i] || name == "all") options.disabled.set(i);
    }
  }
  return Device(settings.choice, options);
}

void note_device(const Device& device, const Communicator& world) {
  note("device: {}{}{}", device.backend().description(),
       world.size() > 1 ? fmt::format(", in each of {} processes", world.size()) : "",
       device.why_not_gpu().empty() ? ""
                                    : fmt::format(" (no GPU is used: {})", device.why_not_gpu()));
}

Network make_network(const Settings& settings, const Data& data) {
  const bool reconstructs = find_model(settings.model.name).task == Task::reconstruct;
  return make_network(settings, data.image(), static_cast<int>(data.classes.size()),
                      reconstructs ? mean_of(data.train, false) : std::vector<float>{});
}

Preprocessing make_preprocessing(const Settings& settings, const Data& data) {
  Preprocessing input = find_model(settings.model.name).input;
  if (input.mean.empty()) input.mean = mean_of(data.train, input.bgr);
  for (std::vector<float>* values : {&input.mean, &input.scale}) {
    if (data.image().c == 1 && values->size() == 3 && data.image().size() != 3)
      *values = {(*values)[1]};  // grey takes green's
  }
  return input;
}

Index steps_per_epoch(const Settings& settings, const Data& data) {
  if (settings.data.spread)
    return ceil_div<Index>(data.train.count() + data.unlabeled.count(), settings.optimizer.batch);
  const Index labeled =
      data.unlabeled.count() > 0 ? (settings.optimizer.batch + 1) / 2 : settings.optimizer.batch;
  return ceil_div<Index>(data.train.count(), labeled);
}

Settings with_epochs_counted(Settings settings, const Data& data) {
  if (settings.optimizer.epochs > 0)
    settings.optimizer.steps = settings.optimizer.epochs * steps_per_epoch(settings, data);
  return settings;
}

void freeze(Model& model, const Settings& settings) {
  if (!settings.model.freeze.empty()) {
    model.freeze_through(layer_called(model.network(), settings.model.freeze, "--freeze"));
    if (std::ranges::all_of(model.parameters(), &Tensor::frozen))
      throw UsageError("--freeze {} leaves nothing to train", settings.model.freeze);
  }
  apply_precision(model, settings.device.precision);
}

int node_to_keep(const Model& model, const Settings& settings) {
  const Network& network = model.network();
  const ModelSpec& spec = find_model(settings.model.name);
  // These may read anything, the images included.
  if (spec.task != Task::classify || spec.loss || !spec.regularizers.empty()) return 0;
  int most =
      settings.regularizers.decov > 0 ? network.layers()[network.feature_layer()].node : INT32_MAX;
  const std::vector<float> lambda = lambda_per_layer(network, cluster_options(settings, network));
  for (int i = 0; i < network.layer_count(); ++i) {
    if (lambda[i] > 0) most = std::min(most, network.layers()[i].node);
  }
  if (settings.model.through_centers) most = std::min(most, mean_head_of(network).mean.index - 1);
  return model.last_frozen_node(most);
}

TrainingOptions training_options(const Settings& s, const Network& network) {
  if (s.data.crop >= std::min(network.image().h, network.image().w))
    throw UsageError("--crop {} would shift images of {} x {} out of view", s.data.crop,
                     network.image().w, network.image().h);
  const bool cosine = s.optimizer.schedule == ScheduleKind::cosine;
  return {
      .batch = s.optimizer.batch,
      .schedule = {s.optimizer.lr, s.optimizer.lr_decay, cosine ? 0 : s.optimizer.lr_decay_every,
                   std::llround(s.optimizer.warm_up * s.optimizer.steps),
                   cosine ? s.optimizer.steps : 0, s.optimizer.lr_drop_at},
      .momentum = static_cast<float>(s.optimizer.momentum),
      .weight_decay = static_cast<float>(s.regularizers.weight_decay),
      .decov = static_cast<float>(s.regularizers.decov),
      .cluster = cluster_options(s, network),
      .seed = static_cast<std::uint64_t>(s.seed),
      .shuffle = s.data.shuffle,
      .augmentation = {s.data.flip, s.data.crop, static_cast<float>(s.data.resized_crop)},
      .update = s.optimizer.update,
      .loss = find_model(s.model.name).loss,
      .regularizers = find_model(s.model.name).regularizers,
      .balance = s.data.balance};
}

DryRunStep::DryRunStep(const Settings& settings, const Network& network, TrainingOptions options,
                       int batch)
    : counter(open_counting_backend(operations, backend_precision(settings.device.precision))),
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
  const DryRunStep step(settings, network, options, ceil_div(options.batch, world.size()));
  const auto& [operations, counter, model, one_image, trainer] = step;
  Index saved = model.values().size(), largest = 0;
  for (const Tensor& parameter : model.parameters())
    saved += parameter.frozen() ? 0 : (options.update == Update::adamw ? 2 : 1) * parameter.size();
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
