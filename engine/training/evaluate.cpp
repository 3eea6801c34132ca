#include "engine/training/evaluate.h"

#include <algorithm>
#include <array>

#include "engine/monitor.h"
#include "engine/training/batches.h"

namespace parsimony {
namespace {

int end_of(const ImageSet& images, const Inference& inference) {
  return inference.count < 0 ? images.count()
                             : std::min(images.count(), inference.first + inference.count);
}

// The images' frozen node, unless something before it is to be seen.
int first_node_for(const Network& network, const ImageSet& images, const Inference& inference) {
  if (inference.augmentation || inference.last_node.value_or(INT32_MAX) < images.frozen().node)
    return 0;
  for (int i = 0; inference.observe && i < network.layer_count(); ++i) {
    if (network.layers()[i].node < images.frozen().node &&
        (!inference.observed || inference.observed(i)))
      return 0;
  }
  return images.frozen().node;
}

class Tally {
 public:
  Tally(const Network& network, const std::vector<int>& labels, float logit_scale)
      : classifies_(network.task() == Task::classify),
        logit_scale_(logit_scale),
        labels_(labels),
        counts_(std::max(std::ranges::max(labels), 0) + 1),
        correct_(counts_.size()) {}

  void add(const Tensor& x, const Tensor& y, BatchRange range) {
    const std::vector<float> output = y.download();
    const Index width = y.shape().image_size();
    if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); }))
      throw Diverged("the network's outputs are not finite: training has diverged");
    count_and_squares_[0] += range.count;
    if (classifies_) {
      for (int i = 0; i < range.count; ++i)
        classify(std::span(output).subspan(i * width, width), labels_[range.first + i]);
      return;
    }
    const std::vector<float> input = x.download();
    for (Index i = 0; i < range.count * width; ++i)
      count_and_squares_[1] += std::pow(output[i] - input[i], 2);
  }

  Evaluation result(Communicator& world) {
    for (const std::span<double> totals :
         std::initializer_list<std::span<double>>{count_and_squares_, counts_, correct_})
      world.sum(totals);
    const auto [count, squares] = count_and_squares_;
    double correct = 0, classes = 0, recalls = 0, inverses = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      if (counts_[i] == 0) continue;
      correct += correct_[i];
      classes += 1;
      recalls += correct_[i] / counts_[i];
      inverses += 1 / counts_[i];
    }
    return {.count = static_cast<int>(count),
            .accuracy = 100 * correct / count,
            .error = squares / count,
            .predictions = std::move(predictions_),
            .confidences = std::move(confidences_),
            .balanced_accuracy = classes > 0 ? 100 * recalls / classes : 0,
            .balanced_count = classes > 0 ? classes * classes / inverses : 0};
  }

 private:
  void classify(std::span<const float> logits, int label) {
    const auto best = std::ranges::max_element(logits);
    float odds = 0;
    for (const float logit : logits) odds += std::exp(logit_scale_ * (logit - *best));
    predictions_.push_back(static_cast<int>(best - logits.begin()));
    confidences_.push_back(1 / odds);
    if (label < 0) return;
    counts_[label] += 1;
    correct_[label] += predictions_.back() == label ? 1 : 0;
  }

  bool classifies_;
  float logit_scale_;
  const std::vector<int>& labels_;
  std::array<double, 2> count_and_squares_{};
  std::vector<double> counts_, correct_;  // by class
  std::vector<int> predictions_;
  std::vector<float> confidences_;
};

}  // namespace

void infer(const Model& model, const ImageSet& images, const Inference& inference,
           const std::function<void(const Tensor&, const Tensor&, BatchRange)>& consume) {
  Device& device = model.device();
  const int end = end_of(images, inference),
            node = first_node_for(model.network(), images, inference);
  std::optional<Stage> stage;
  if (inference.stage) stage.emplace(inference.stage);
  for (int first = inference.first; first < end; first += inference.batch) {
    if (stage) stage->reach(first, end);
    const BatchRange range{first, std::min(inference.batch, end - first)};
    const Tensor x(
        device, (node > 0 ? images.frozen().output : images.image()).with_batch(inference.batch));
    const Buffer<int> labels(device, inference.batch);
    if (node > 0) {
      images.gather_frozen({.first = first}, inference.batch, x.data(), labels.data());
    } else {
      images.fetch({.per_step = inference.batch, .first = first}, 0, inference.batch);
      images.gather({.first = first,
                     .augmentation = inference.augmentation.value_or(Augmentation{}),
                     .random = inference.random},
                    inference.batch, x.data(), labels.data());
    }
    Tape tape(device, Tape::Mode::inference);
    Pass pass{.tape = tape,
              .observed = inference.observed,
              .first_node = node,
              .last_node = inference.last_node};
    if (inference.observe)
      pass.observe = [&](int layer, const Tensor& y) {
        pass.finished = !inference.observe(layer, y, range);
      };
    const Tensor y = model.forward(pass, x);
    if (consume) consume(x, y, range);
  }
}

void infer_layer(const Model& model, const ImageSet& images, int layer, Inference inference,
                 const std::function<void(const Tensor&, BatchRange)>& consume) {
  inference.observed = [&](int at) { return at == layer; };
  inference.observe = [&](int, const Tensor& y, BatchRange range) {
    consume(y, range);
    return false;
  };
  infer(model, images, inference);
}

std::vector<ClassScore> class_scores(std::span<const int> labels,
                                     std::span<const int> predictions) {
  std::vector<ClassScore> scores;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    while (std::ssize(scores) <= labels[i]) scores.push_back({static_cast<int>(scores.size())});
    ++scores[labels[i]].count;
    scores[labels[i]].correct += labels[i] == predictions[i] ? 1 : 0;
  }
  std::erase_if(scores, [](const ClassScore& score) { return score.count == 0; });
  return scores;
}

Evaluation evaluate(const Model& model, const ImageSet& images, Inference inference,
                    Communicator& world) {
  const Communicator::Share mine = world.share(end_of(images, inference) - inference.first);
  inference.first += mine.first;
  inference.count = mine.count;
  Tally tally(model.network(), images.labels(), inference.logit_scale);
  load_together(world,
                [&] { infer(model, images, inference, std::bind_front(&Tally::add, &tally)); });
  return tally.result(world);
}

std::pair<double, double> interval_of(double percent, double count) {
  constexpr double z = 1.96;
  const double p = percent / 100, prior = z * z / count, middle = (p + prior / 2) / (1 + prior),
               half = std::sqrt(prior * (p * (1 - p) + prior / 4)) / (1 + prior);
  return {100 * std::max(middle - half, 0.0), 100 * std::min(middle + half, 1.0)};
}

}  // namespace parsimony
