#include "engine/evaluate.h"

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
    images.gather({.first = first}, inference.batch, x.data(), labels.data());
    Tape tape(device, Tape::Mode::inference);
    Pass pass{tape};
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
  inference.observe = [&](int at, const Tensor& y, BatchRange range) {
    if (at == layer) consume(y, range);
    return at < layer;
  };
  infer(model, images, inference);
}

Evaluation evaluate(const Model& model, const ImageSet& images, Inference inference, Team& team) {
  const Team::Share mine = team.share(end_of(images, inference) - inference.first);
  inference.first += mine.first;
  inference.count = mine.count;
  std::array<double, 3> totals{};
  double &count = totals[0], &correct = totals[1], &squares = totals[2];
  std::vector<int> predictions;
  infer(model, images, inference, [&](const Tensor& x, const Tensor& y, BatchRange range) {
    const std::vector<float> output = y.download();
    const Index width = y.shape().image_size();
    if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); }))
      throw Error("the network's outputs are not finite: training has diverged");
    count += range.count;
    if (model.network().task() == Task::reconstruct) {
      const std::vector<float> input = x.download();
      for (Index i = 0; i < range.count * width; ++i) squares += std::pow(output[i] - input[i], 2);
      return;
    }
    for (Index i = 0; i < range.count; ++i) {
      const float* logits = &output[i * width];
      predictions.push_back(static_cast<int>(std::max_element(logits, logits + width) - logits));
      correct += predictions.back() == images.labels()[range.first + i] ? 1 : 0;
    }
  });
  team.sum(totals);
  return {static_cast<int>(count), 100 * correct / count, squares / count, std::move(predictions)};
}

}  // namespace parsimony
