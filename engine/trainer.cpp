#include "engine/trainer.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"

namespace parsimony {
namespace {

TrainingOptions checked(TrainingOptions options, const Network& network, const ImageSet& images,
                        const ImageSet* unlabeled, const Communicator& world) {
  if (options.batch < world.size())
    throw Error("a batch of {} cannot be shared among {} processes", options.batch, world.size());
  if (world.size() > 1 && options.decov > 0)
    throw Error("DeCov needs the whole batch in one process");
  if (const int label = std::ranges::max(images.labels());
      network.task() == Task::classify && label >= network.output().size())
    throw Error("label {} is out of range for {} outputs", label, network.output().size());
  if (options.cluster.reseed_every < 0)
    options.cluster.reseed_every =
        ceil_div(images.count() + (unlabeled ? unlabeled->count() : 0), options.batch);
  return options;
}

}  // namespace

Trainer::Trainer(Model& model, const ImageSet& images, TrainingOptions options,
                 const ImageSet* unlabeled, Communicator& world)
    : model_(model),
      world_(world),
      options_(checked(std::move(options), model.network(), images, unlabeled, world)),
      state_(State::of(model, first_penalty + model.network().layer_count())),
      batches_(images, state_,
               {options_.batch, options_.seed, options_.shuffle, options_.augmentation}, unlabeled,
               world),
      clustering_(model, state_, options_.batch, options_.cluster, options_.seed,
                  state_.metrics.data() + first_penalty, world),
      optimizer_(model, state_,
                 {options_.update, options_.schedule, options_.momentum, options_.weight_decay},
                 world),
      step_(
          model, state_, [this] { run_step(); }, world) {}

void Trainer::step() {
  batches_.fetch();
  step_(clustering_.reseeds() || !options_.replay);
}

void Trainer::run_step() {
  Tape tape(model_.device());
  Pass pass{.tape = tape,
            .noise = batches_.dropout_key(),
            .regularizers = {&clustering_},
            .world = &world_};
  pass.observed = [&](int layer) {
    return options_.decov > 0 && layer == model_.network().feature_layer();
  };
  pass.observe = [&](int, const Tensor& y) {
    ops::decov(tape, y, options_.decov, state_.metrics.data() + decov);
  };
  const Batch batch = batches_.next();
  run_backward(tape, model_.forward(pass, batch.x), batch);
  optimizer_.step();
}

void Trainer::run_backward(Tape& tape, const Tensor& output, const Batch& batch) const {
  float* const metrics = state_.metrics.data();
  const float per_image = 1.0F / batch.labeled;
  // With a loss of one's own, the usual one is only measured, for its accuracy.
  Tape measuring(model_.device(), Tape::Mode::inference);
  Tape& usual = options_.loss ? measuring : tape;
  if (model_.network().task() == Task::classify) {
    ops::softmax_cross_entropy(usual, output, batch.labels, per_image, metrics + task_loss,
                               metrics + accuracy);
  } else {
    ops::squared_error(usual, output, batch.x, per_image, metrics + task_loss);
  }
  if (!options_.loss) return tape.backward();
  const Tensor loss = ops::scale(tape, options_.loss(tape, output, batch),
                                 1.0F * output.shape().n / options_.batch);
  state_.log(tape, task_loss, loss);
  tape.backward(loss);
}

Metrics Trainer::take_metrics() {
  const std::vector<double> means = state_.take_means();
  Metrics metrics{steps_done(),
                  options_.schedule.at(std::max<Index>(steps_done() - 1, 0)),
                  means[task_loss],
                  100 * means[accuracy],
                  means[decov],
                  means[task_loss] + options_.decov * means[decov],
                  {}};
  for (int i = 0; i < model_.network().layer_count(); ++i) {
    if (!clusters(i)) continue;
    const auto in_use = std::ranges::count_if(clusters(i)->counts().download(),
                                              [](int count) { return count > 0; });
    metrics.layers.push_back(
        {model_.network().layers()[i].name, means[first_penalty + i], static_cast<int>(in_use)});
    metrics.loss += clustering_.lambda(i) * means[first_penalty + i];
  }
  return metrics;
}

}  // namespace parsimony
