// Inference over a set of images. It never moves a centre.
#pragma once

#include "engine/distributed/communicator.h"
#include "engine/network/model.h"
#include "engine/training/image_set.h"

namespace parsimony {

// Every batch has the same size, so the last one wraps round; only its first `count` images count.
struct BatchRange {
  int first, count;
};

struct Inference {
  int batch = 100;
  int first = 0, count = -1;  // which images; -1: to the end
  // Sees each layer's output and may change it. Returning false ends the batch's pass.
  std::function<bool(int layer, const Tensor& y, BatchRange range)> observe = {};
  // Narrows those layers, so that the others can be fused.
  std::function<bool(int layer)> observed = {};
  std::optional<int> last_node = std::nullopt;  // whose value is the output
  // To see the images as training might.
  std::optional<Augmentation> augmentation = std::nullopt;
  Random random = {};
  float logit_scale = 1;        // for the confidences of evaluate()
  const char* stage = nullptr;  // with a name, its progress goes to the monitor
};

// Calls consume(input, output, range) for each batch.
void infer(
    const Model& model, const ImageSet& images, const Inference& inference,
    const std::function<void(const Tensor& x, const Tensor& y, BatchRange range)>& consume = {});

// Calls consume(output, range) with one layer's output, computing nothing above it.
void infer_layer(const Model& model, const ImageSet& images, int layer, Inference inference,
                 const std::function<void(const Tensor& y, BatchRange range)>& consume);

struct Evaluation {
  int count = 0;
  double accuracy = 0;                  // percent, for a classifier
  double error = 0;                     // squared difference per image, for a reconstruction
  std::vector<int> predictions = {};    // of this process's images
  std::vector<float> confidences = {};  // the probability of each
  double balanced_accuracy = 0;         // the mean of the classes' accuracies
  double balanced_count = 0;  // how many images would give a plain accuracy that is as sure
};

struct ClassScore {
  int label, count = 0, correct = 0;

  double accuracy() const { return 100.0 * correct / count; }
};
// Of the classes that have images, in order.
std::vector<ClassScore> class_scores(std::span<const int> labels, std::span<const int> predictions);

// The processes share the images, and each counts once.
Evaluation evaluate(const Model& model, const ImageSet& images, Inference inference = {},
                    Communicator& world = Communicator::solo());

// Wilson's 95% interval for an accuracy on `count` images.
std::pair<double, double> interval_of(double percent, double count);

}  // namespace parsimony
