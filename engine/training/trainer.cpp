#include "engine/training/trainer.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"

namespace parsimony {
namespace {

struct DeCovRegularizer : Regularizer {
  DeCovRegularizer(int layer, float weight) : Regularizer("decov", {{layer, weight}}) {}
  Tensor loss_on(Tape& tape, int, const Tensor& y) override { return ops::decov(tape, y); }
};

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
      state_(State::of(model)),
      batches_(images, state_,
               {options_.batch, options_.seed, options_.shuffle, options_.augmentation,
                options_.balance, true},
               unlabeled, world),
      optimizer_(model, state_,
                 {options_.update, options_.schedule, options_.momentum, options_.weight_decay},
                 world),
      step_(model, state_, std::bind_front(&Trainer::run_step, this), world) {
  make_regularizers();
}

void Trainer::step() {
  load_together(world_, [&] { batches_.fetch(); });
  step_(!options_.replay || std::ranges::any_of(regularizers_, &Regularizer::needs_host_now));
}

void Trainer::run_step() {
  Tape tape(model_.device());
  Pass pass{.tape = tape,
            .noise = batches_.dropout_key(),
            .regularizers = regularizers(),
            .world = &world_,
            .first_node = batches_.node()};
  const Batch batch = batches_.next();
  tape.add(task_loss_of(tape, model_.forward(pass, batch.x), batch), 1,
           state_.metrics.data() + task_loss);
  tape.backward();
  optimizer_.step();
}

Tensor Trainer::task_loss_of(Tape& tape, const Tensor& output, const Batch& batch) const {
  const float per_image = 1.0F / batch.labeled;
  // With a loss of one's own, the usual one is only measured, for its accuracy.
  Tape measuring(model_.device(), Tape::Mode::inference);
  Tape& on = options_.loss ? measuring : tape;
  Tensor usual = model_.network().task() == Task::classify
                     ? ops::cross_entropy(on, output, batch.labels, per_image,
                                          state_.metrics.data() + accuracy)
                     : ops::squared_error(on, output, batch.x, per_image);
  if (!options_.loss) return usual;
  return ops::scale(tape, options_.loss(tape, output, batch),
                    1.0F * output.shape().n / options_.batch);
}

void Trainer::make_regularizers() {
  const Network& network = model_.network();
  regularizers_.push_back(
      std::make_unique<DeCovRegularizer>(network.feature_layer(), options_.decov));
  regularizers_.push_back(std::make_unique<ClusterRegularizer>(
      model_, state_, options_.batch, options_.cluster, options_.seed, nullptr, world_));
  for (const MakeRegularizer& make : options_.regularizers) {
    Regularizer& own = *regularizers_.emplace_back(make(model_, state_));
    own.set_share(1.0F * world_.share(options_.batch).count / options_.batch);
    if (std::ranges::count(regularizers_, own.name(), &Regularizer::name) > 1)
      throw Error("there are two regularisers called '{}'", own.name());
  }
  std::vector<Regularizer::Term*> terms;
  for (Regularizer* regularizer : regularizers()) {
    for (Regularizer::Term& term : regularizer->terms()) {
      if (term.weight != 0 && (term.layer < 0 || term.layer >= network.layer_count()))
        throw Error("{}: {} has no layer {}", regularizer->name(), network.name(), term.layer);
      if (term.weight != 0 && network.layers()[term.layer].node < batches_.node())
        throw Error("{} needs {}, which comes before the images' frozen values",
                    regularizer->name(), network.layers()[term.layer].name);
      terms.push_back(&term);
    }
  }
  state_.metrics = Buffer<float>::zeros(model_.device(), first_term + std::ssize(terms));
  state_.totals = Buffer<double>::zeros(model_.device(), state_.metrics.size());
  float* slot = state_.metrics.data() + first_term;
  for (Regularizer::Term* term : terms) term->logged_at = slot++;
}

Regularizers Trainer::regularizers() const {
  Regularizers all;
  for (const auto& regularizer : regularizers_) all.push_back(regularizer.get());
  return all;
}

Metrics Trainer::take_metrics() {
  const std::vector<double> means = state_.take_means();
  Metrics metrics{.step = steps_done(),
                  .learning_rate = options_.schedule.at(std::max<Index>(steps_done() - 1, 0)),
                  .task_loss = means[task_loss],
                  .accuracy = 100 * means[accuracy],
                  .decov = means[first_term],
                  .loss = means[task_loss],
                  .layers = {}};
  for (Regularizer* regularizer : regularizers()) {
    const bool is_own = regularizer != regularizers_[0].get() && regularizer != &clustering();
    for (const auto& [layer, weight, logged_at] : regularizer->terms()) {
      if (weight == 0) continue;
      const std::string& name = model_.network().layers()[layer].name;
      const double mean = means[logged_at - state_.metrics.data()];
      metrics.loss += weight * mean;
      if (is_own) metrics.terms.push_back({regularizer->name(), name, mean});
      if (regularizer == &clustering())
        metrics.layers.push_back({name, mean, clusters(layer)->in_use()});
    }
  }
  return metrics;
}

}  // namespace parsimony
