// The zero-shot classifier: an image x gets the class y with the best score x' W phi(y), where
// phi(y) is the class's attributes. W minimises the unregularised structured hinge loss.
#pragma once

#include "engine/device.h"

namespace parsimony {

// Rows of features, and each row's class.
struct Examples {
  Buffer<float> x;
  std::vector<float> host_x;
  std::vector<int> labels;

  Examples(Device& device, std::vector<float> features, std::vector<int> classes)
      : x(device, features), host_x(std::move(features)), labels(std::move(classes)) {}
  // The rows whose label is among `classes`, which ascend.
  static Examples of_classes(Device& device, std::span<const float> features,
                             std::span<const int> labels, std::span<const int> classes);

  void shuffle_labels(std::uint64_t seed);
  int count() const { return static_cast<int>(labels.size()); }
};

struct ZeroShotRecipe {
  double rate = 10;  // halved after half of the steps
  int steps = 80, batch = 256;
  std::uint64_t seed = 0;
};

struct ZeroShotScore {
  double per_image, per_class;  // percent
};

class ZeroShotClassifier {
 public:
  // `attributes` has one row of `width` values per class. Each is scaled to unit length.
  ZeroShotClassifier(Device& device, int features, std::vector<float> attributes, int width);

  // Trains from a fresh W. The loss's maximum ranges over `peers`.
  void fit(const Examples& examples, std::span<const int> peers, const ZeroShotRecipe& recipe);
  // Gives each example the best of `candidates`.
  ZeroShotScore score(const Examples& examples, std::span<const int> candidates) const;
  // The rate and length that do best on other classes. The best so far is reported after each
  // length.
  using SearchReport = std::function<void(int steps, const ZeroShotRecipe& best, double accuracy)>;
  ZeroShotRecipe best_recipe(const Examples& train, std::span<const int> peers,
                             const Examples& validation, std::span<const int> candidates,
                             std::uint64_t seed, const SearchReport& report);

  // The mean hinge loss, and one step against its subgradient, on the given rows.
  double descend(const Examples& examples, std::span<const int> rows, std::span<const int> peers,
                 double rate);
  const Buffer<float>& weights() const { return weights_; }  // features x width

 private:
  // rows x classes
  std::vector<float> class_scores(const float* x, int rows) const;

  Device& device_;
  int features_, width_, classes_;
  std::vector<float> host_attributes_;
  Buffer<float> attributes_, weights_;
};

}  // namespace parsimony
