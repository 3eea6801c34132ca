#include "models/fitted/zero_shot.h"

#include <numeric>

#include "tests/support.h"

namespace parsimony {

TEST_CASE("one step on the structured hinge loss, by hand", "[device]") {
  Device device = test_device();
  ZeroShotClassifier classifier(device, 1, {3, 0, 0, 7}, 2);
  classifier.weights().upload(std::vector<float>{0.25F, 0.5F});
  const Examples one(device, {2}, {0});
  // The implementation scores 1 + 2 * 0.5 against 2 * 0.25, and the subgradient is 2 * (-1, 1).
  CHECK(classifier.descend(one, std::vector{0}, std::vector{0, 1}, 0.125) == 1.5);
  CHECK(classifier.weights().download() == std::vector<float>{0.5F, 0.25F});
}

TEST_CASE("features that follow the attributes transfer to unseen classes", "[device]") {
  constexpr int width = 8, classes = 30, seen = 25;
  const std::vector<float> attributes = normal_values(Index{classes} * width, 1);
  Device device = test_device();
  const auto examples = [&](const std::vector<int>& of) {
    std::vector<int> labels(100);
    std::vector<float> x = normal_values(Index{100} * width, of[0] + 2, 0.1F);
    for (int i = 0; i < 100; ++i) {
      labels[i] = of[i % of.size()];
      for (int d = 0; d < width; ++d)
        x[i * width + d] += attributes[labels[i] * width + width - 1 - d];
    }
    return Examples(device, x, labels);
  };
  std::vector<int> training(seen), unseen(classes - seen);
  std::iota(training.begin(), training.end(), 0);
  std::iota(unseen.begin(), unseen.end(), seen);
  ZeroShotClassifier classifier(device, width, attributes, width);
  classifier.fit(examples(training), training, {.rate = 1, .steps = 40, .batch = 50});
  const ZeroShotScore score = classifier.score(examples(unseen), unseen);
  CHECK(score.per_image > 90);
  CHECK(std::abs(score.per_class - score.per_image) < 1e-9);
}

}  // namespace parsimony
