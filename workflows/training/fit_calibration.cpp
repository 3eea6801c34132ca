#include "workflows/training/fit_calibration.h"

#include "models/fitted/held_out.h"

namespace parsimony {
namespace {

Labels labels_at(const Labels& labels, const std::vector<int>& some) {
  Labels chosen(some.size());
  std::ranges::transform(some, chosen.begin(), [&](int i) { return labels[i]; });
  return chosen;
}

// Enough of each class for its centre, and no more than a few seconds' or 128 MB's worth.
Images sample_for_centers(const SavedRun& run, const Images& images) {
  const Network& network = run.network();
  const Index classes = std::ssize(run.record().classes),
              by_time = run.is_behind_cache(1) ? INT32_MAX
                                               : static_cast<Index>(2e12 / network.forward_flops()),
              by_memory = (32 << 20) / network.layers()[network.feature_layer()].output.size();
  const Index most =
      std::max(std::min({std::max(by_time, 20 * classes), by_memory, Index{10000}}), 2 * classes);
  return images.count() <= most ? images
                                : images.select(balanced_subset(images.labels, most, 0).kept);
}

// Held-out logits with their labels.
struct Trials {
  Points logits;
  Labels labels = {};

  void add(const Points& more, const Labels& their_labels) {
    logits.values.insert(logits.values.end(), more.values.begin(), more.values.end());
    labels.insert(labels.end(), their_labels.begin(), their_labels.end());
  }
};

// The logits of `held_out`, from a last layer that the run's own recipe trains on `rows`. That is
// `share` of the run's images, and gets as many epochs.
Points logits_of_probe(const SavedRun& run, const Points& rows, const Labels& labels, double share,
                       const Points& held_out) {
  Settings settings = run.settings();
  settings.optimizer.steps = std::clamp<Index>(
      std::llround(share * static_cast<double>(settings.optimizer.steps)), 1, 5000);
  const TrainingOptions own = training_options(settings, run.network());
  Network network("probe", {.c = rows.dim});
  network.apply({.description = "features",
                 .forward = [](const Call& call) { return call.inputs[0]; },
                 .repeatable = true});
  Model probe(run.device(),
              network.dense("fc", {.units = run.network().output().c, .deviation = 0.001F}));
  probe.initialize(own.seed);
  if (settings.model.from_centers) start_at_centers(probe, rows, labels);
  ImageSet set = ImageSet::streamed(run.device(), network.image(), labels, {}, {});
  start_from(rows, probe, 1, set);
  Trainer trainer(probe, set,
                  {.batch = own.batch,
                   .schedule = own.schedule,
                   .momentum = own.momentum,
                   .weight_decay = own.weight_decay,
                   .seed = own.seed,
                   .update = own.update,
                   .balance = own.balance});
  while (trainer.steps_done() < settings.optimizer.steps) trainer.step();
  trainer.check_divergence();
  Points logits =
      products_of(run.device(), held_out, {rows.dim, probe.parameter("fc.weight").download()});
  const std::vector<float> biases = probe.parameter("fc.bias").download();
  for (int i = 0; i < logits.count(); ++i) logits.add_to(i, biases);
  return logits;
}

}  // namespace

bool is_linear_probe(const Model& model) {
  const Network& network = model.network();
  const int features = feature_node(network);
  return network.nodes()[network.last().index].inputs == std::vector{features} &&
         network.layers().back().dense && network.layers().back().node == network.last().index &&
         network.layers()[network.feature_layer()].dense && model.last_frozen_node() == features;
}

// Only a frozen network's features are the same for the images that it learnt as for new ones. So
// only there can folds show how sure it may be, and any other needs validation images for that.
Calibration fit_calibration(const SavedRun& run, const Images& train, const Images& validation) {
  constexpr int fewest_trials = 10;
  Device& device = run.device();
  const Images sample = sample_for_centers(run, train);
  const Points features =
      extract_features(run.model(), run.on_device(sample), feature_node(run.network()),
                       run.inference(sample.count(), "class centres"));
  Calibration fitted{ClassCenters::of(device, features, sample.labels)};
  Trials trials{{run.network().output().c}};
  const Labels folds = folds_of_similar(device, normalize(narrowed(features)), sample.labels);
  for (int fold = 0; fold < fold_count; ++fold) {
    const Partition parts = part_by_fold(folds, fold);
    if (parts.held_out.empty()) continue;
    const Points kept = features.select(parts.kept), held_out = features.select(parts.held_out);
    const Labels labels = labels_at(sample.labels, parts.kept);
    std::ranges::copy(ClassCenters::of(device, kept, labels).novelty_of(device, held_out),
                      std::back_inserter(fitted.of_folds));
    if (is_linear_probe(run.model()) && !run.through_centers())
      trials.add(logits_of_probe(run, kept, labels, 1.0 * kept.count() / train.count(), held_out),
                 labels_at(sample.labels, parts.held_out));
  }
  if (validation.count() > 0) {
    const Images some = random_subset(validation, std::max(sample.count(), 1000));
    const TrainedModel::Outputs outputs =
        run.outputs_of(some, run.inference(some.count(), "calibrating"));
    fitted.of_validation = fitted.centers.novelty_of(device, outputs.features);
    trials.add(outputs.logits, some.labels);
  }
  if (trials.logits.count() >= fewest_trials) {
    fitted.logit_scale = best_logit_scale(trials.logits, trials.labels);
    fitted.scale_fitted_on = trials.logits.count();
  }
  return fitted;
}

}  // namespace parsimony
