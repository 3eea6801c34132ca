#include "engine/trainer.h"

#include <algorithm>

#include "engine/error.h"
#include "engine/ops/losses.h"

namespace parsimony {

std::vector<float> lambda_per_layer(const Network& network, const ClusterOptions& options) {
  const std::size_t layers = network.layers().size();
  const std::size_t usual = network.task() == Task::reconstruct ? layers - 1 : layers;
  std::vector<float> lambda = options.lambda;
  if (lambda.size() == 1) lambda.assign(usual, options.lambda[0]);
  if (lambda.size() != usual && lambda.size() != layers) {
    throw Error("lambda has {} values, and {} takes one, or one for each of {} layers",
                lambda.size(), network.name(), usual);
  }
  lambda.resize(layers);
  for (std::size_t i = 0; i < layers; ++i) {
    if (options.mode_of(i) == ClusterMode::none) lambda[i] = 0;
  }
  return lambda;
}

Trainer::Trainer(Model& model, const ImageSet& images, TrainingOptions options,
                 const ImageSet* unlabeled, Team& team)
    : model_(model),
      device_(model.device()),
      images_(images),
      unlabeled_(unlabeled),
      team_(team),
      options_(std::move(options)),
      lambda_(lambda_per_layer(model.network(), options_.cluster)) {
  const Network& network = model.network();
  if (options_.batch < team.size())
    throw Error("a batch of {} cannot be shared among {} processes", options_.batch, team.size());
  if (team.size() > 1 && options_.decov > 0)
    throw Error("DeCov needs the whole batch in one process");
  if (const int label = std::ranges::max(images.labels());
      network.task() == Task::classify && label >= network.output().size()) {
    throw Error("label {} is out of range for {} outputs", label, network.output().size());
  }
  if (options_.cluster.reseed_every < 0)
    options_.cluster.reseed_every =
        ceil_div(images.count() + (unlabeled ? unlabeled->count() : 0), options_.batch);
  for (int i = 0; i < network.layer_count(); ++i) {
    const Layer& layer = network.layers()[i];
    const Rows rows = rows_of(layer.output, options_.cluster.mode_of(i), layer.dense);
    clusters_.push_back(lambda_[i] == 0
                            ? nullptr
                            : std::make_unique<Clusters>(device_, rows, options_.batch, lambda_[i],
                                                         options_.cluster, team));
  }
  const int slots = first_penalty + network.layer_count();
  state_ = {Buffer<float>::zeros(device_, model.values().size()), Buffer<Index>::zeros(device_, 1),
            Buffer<Index>::zeros(device_, 1), Buffer<double>::zeros(device_, slots)};
  labels_ = Buffer<int>(device_, team.share(options_.batch).count);
  metrics_ = Buffer<float>::zeros(device_, slots);
}

void Trainer::step() {
  if (!warm_ || needs_seeding() || team_.size() > 1 || !options_.replay) {
    run_step();
    warm_ = true;
  } else {
    if (!replay_) replay_ = device_.capture([this] { run_step(); });
    replay_();
  }
  ++state_.steps_done;
  ++state_.steps_in_totals;
}

void Trainer::run_step() {
  compute_gradient();
  const Buffer<float>& weights = model_.values();
  team_.sum(device_, model_.gradient().data(), weights.size());
  team_.sum(device_, metrics_.data(), metrics_.size());
  device_.run(SgdStep{.count = weights.size(),
                      .decayed = model_.weight_count(),
                      .schedule = options_.schedule,
                      .momentum = options_.momentum,
                      .weight_decay = options_.weight_decay,
                      .step = state_.step.data(),
                      .gradient = model_.gradient().data(),
                      .velocity = state_.velocity.data(),
                      .weights = weights.data()});
  device_.run(FinishStep{static_cast<int>(metrics_.size()), metrics_.data(), state_.totals.data(),
                         state_.step.data(), state_.diverged_at.data()});
}

void Trainer::compute_gradient() {
  const Network& network = model_.network();
  float* const metrics = metrics_.data();
  const auto has_decov = [&](int layer) {
    return options_.decov > 0 && layer == network.feature_layer();
  };

  Tape tape(device_);
  Pass pass{tape,
            {random_for(Purpose::dropout, options_.seed), state_.step.data(),
             team_.share(options_.batch).first}};
  pass.observed = [&](int layer) { return clusters_[layer] || has_decov(layer); };
  pass.observe = [&](int layer, const Tensor& y) {
    if (has_decov(layer)) ops::decov(tape, y, options_.decov, metrics + decov);
    Clusters* clusters = clusters_[layer].get();
    if (!clusters) return;
    if (!clusters->seeded() || reseed_is_due())
      clusters->reseed(y,
                       random_for(Purpose::centers, options_.seed).fork(layer).fork(steps_done()));
    clusters->regularize(tape, y, metrics + first_penalty + layer);
  };

  const Tensor x = next_batch();
  const float per_image = 1.0F / labeled_per_batch();
  if (network.task() == Task::classify) {
    ops::softmax_cross_entropy(tape, model_.forward(pass, x), labels_.data(), per_image,
                               metrics + task_loss, metrics + accuracy);
  } else {
    ops::squared_error(tape, model_.forward(pass, x), x, per_image, metrics + task_loss);
  }
  tape.backward();
}

Tensor Trainer::next_batch() {
  const Team::Share mine = team_.share(options_.batch);
  Tensor x(device_, images_.image().with_batch(mine.count));
  // Fills this process's part of the slots begin..end-1 of the global batch.
  const auto fill = [&](const ImageSet& from, int begin, int end) {
    const int first = std::max(begin, mine.first),
              count = std::min(end, mine.first + mine.count) - first;
    if (count <= 0) return;
    const Sampling sampling{
        state_.step.data(),    end - begin,
        first - begin,         options_.shuffle,
        options_.augmentation, random_for(Purpose::batches, options_.seed).fork(begin)};
    from.gather(sampling, count, x.data() + (first - mine.first) * x.shape().image_size(),
                labels_.data() + first - mine.first);
  };
  fill(images_, 0, labeled_per_batch());
  if (unlabeled_) fill(*unlabeled_, labeled_per_batch(), options_.batch);
  return x;
}

bool Trainer::reseed_is_due() const {
  const Index every = options_.cluster.reseed_every;
  return every > 0 && steps_done() > 0 && steps_done() % every == 0;
}

bool Trainer::needs_seeding() const {
  return std::ranges::any_of(clusters_, [&](const auto& clusters) {
    return clusters && (!clusters->seeded() || reseed_is_due());
  });
}

void Trainer::check_divergence() const {
  if (const Index step = state_.diverged_at.download()[0]; step > 0) {
    throw Error(
        "training diverged at step {}: the loss is no longer finite; try a lower learning rate",
        step);
  }
}

Metrics Trainer::take_metrics() {
  check_divergence();
  std::vector<double> means = state_.totals.download();
  for (double& mean : means) mean /= std::max<Index>(state_.steps_in_totals, 1);
  state_.totals.upload(std::vector<double>(means.size()));
  state_.steps_in_totals = 0;

  Metrics metrics{steps_done(),
                  options_.schedule.at(std::max<Index>(steps_done() - 1, 0)),
                  means[task_loss],
                  100 * means[accuracy],
                  means[decov],
                  means[task_loss] + options_.decov * means[decov],
                  {}};
  for (std::size_t i = 0; i < clusters_.size(); ++i) {
    if (!clusters_[i]) continue;
    const auto in_use = std::ranges::count_if(clusters_[i]->counts().download(),
                                              [](int count) { return count > 0; });
    metrics.layers.push_back(
        {model_.network().layers()[i].name, means[first_penalty + i], static_cast<int>(in_use)});
    metrics.loss += lambda_[i] * means[first_penalty + i];
  }
  return metrics;
}

}  // namespace parsimony
