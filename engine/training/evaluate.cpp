#include "engine/training/evaluate.h"

#include <algorithm>
#include <array>

#include "engine/error.h"

namespace parsimony {
namespace {

int end_of(const ImageSet& images, const Inference& inference) {
  return inference.count < 0 ? images.count()
                             : std::min(images.count(), inference.first + inference.count);
}

}  // namespace

void infer(const Model& model, const ImageSet& images, const Inference& inference,
           const std::function<void(const Tensor&, const Tensor&, BatchRange)>& consume) {
  Device& device = model.device();
  const int end = end_of(images, inference);
  for (int first = inference.first; first < end; first += inference.batch) {
    const BatchRange range{first, std::min(inference.batch, end - first)};
    const Tensor x(device, images.image().with_batch(inference.batch));
    const Buffer<int> labels(device, inference.batch);
    images.fetch({.per_step = inference.batch, .first = first}, 0, inference.batch);
    images.gather({.first = first}, inference.batch, x.data(), labels.data());
    Tape tape(device, Tape::Mode::inference);
    Pass pass{.tape = tape, .observed = inference.observed};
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
  std::array<double, 3> totals{};
  double &count = totals[0], &correct = totals[1], &squares = totals[2];
  std::vector<int> predictions;
  std::vector<float> confidences;
  infer(model, images, inference, [&](const Tensor& x, const Tensor& y, BatchRange range) {
    const std::vector<float> output = y.download();
    const Index width = y.shape().image_size();
    if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); }))
      throw Diverged("the network's outputs are not finite: training has diverged");
    count += range.count;
    if (model.network().task() == Task::reconstruct) {
      const std::vector<float> input = x.download();
      for (Index i = 0; i < range.count * width; ++i) squares += std::pow(output[i] - input[i], 2);
      return;
    }
    for (Index i = 0; i < range.count; ++i) {
      const float* logits = &output[i * width];
      predictions.push_back(static_cast<int>(std::max_element(logits, logits + width) - logits));
      float odds = 0;
      for (Index j = 0; j < width; ++j) odds += std::exp(logits[j] - logits[predictions.back()]);
      confidences.push_back(1 / odds);
      correct += predictions.back() == images.labels()[range.first + i] ? 1 : 0;
    }
  });
  world.sum(totals);
  return {static_cast<int>(count), 100 * correct / count, squares / count, std::move(predictions),
          std::move(confidences)};
}

}  // namespace parsimony
