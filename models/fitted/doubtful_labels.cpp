#include "models/fitted/doubtful_labels.h"

namespace parsimony {
namespace {

// `products` are the image's with each class's sum, and `squares` those sums' squared lengths.
DoubtfulLabel judge(int image, int label, int predicted, std::span<const float> products,
                    std::span<const double> squares) {
  int nearest = label;
  double of_nearest = -1;
  for (int other = 0; other < std::ssize(squares); ++other) {
    if (other == label || squares[other] == 0 ||
        products[other] / std::sqrt(squares[other]) <= of_nearest)
      continue;
    of_nearest = products[other] / std::sqrt(squares[other]);
    nearest = other;
  }
  const double rest = squares[label] - 2 * products[label] + 1;
  const double own = rest > 1e-3 ? (products[label] - 1) / std::sqrt(rest) : 1;  // it may be alone
  return {image, predicted != label ? predicted : nearest, predicted != label,
          static_cast<float>(own - of_nearest)};
}

}  // namespace

std::vector<DoubtfulLabel> doubtful_labels(const TrainedModel& trained, const Images& images,
                                           std::size_t most) {
  const Model& model = trained.model();
  const int node = feature_node(model.network()), classes = model.network().output().c;
  const Inference inference = trained.inference(images.count(), "checking labels");
  ImageSet set = trained.on_device(images);
  Points features = extract_features(model, set, node, inference);
  if (!model.network().is_bypassed(node)) start_from(features, model, node, set);
  const std::vector<int> predictions = evaluate(model, set, inference).predictions;
  features = normalize(std::move(features));

  Points sums = Points::zeros(classes, features.dim);
  for (int i = 0; i < images.count(); ++i) sums.add_to(images.labels[i], features[i]);
  std::vector<double> squares(classes);
  for (int label = 0; label < classes; ++label) squares[label] = dot(sums[label], sums[label]);
  std::vector<DoubtfulLabel> all;
  for_each_product(trained.device(), features, sums, [&](int i, std::span<const float> products) {
    all.push_back(judge(i, images.labels[i], predictions[i], products, squares));
  });
  std::erase_if(all, [](const DoubtfulLabel& one) { return !one.mistaken && one.margin >= 0; });
  std::ranges::stable_sort(
      all, {}, [](const DoubtfulLabel& one) { return std::pair(!one.mistaken, one.margin); });
  all.resize(std::min(most, all.size()));
  return all;
}

}  // namespace parsimony
