#include "models/fitted/zero_shot.h"

#include <algorithm>
#include <numeric>

#include "engine/monitor.h"
#include "engine/tensor.h"

namespace parsimony {
namespace {

std::vector<float> unit_rows(std::vector<float> values, int width) {
  for (auto row = values.begin(); row != values.end(); row += width) {
    const double length = std::sqrt(std::inner_product(row, row + width, row, 0.0));
    if (length == 0)
      throw Error("class {} has no attributes above zero", (row - values.begin()) / width + 1);
    std::for_each(row, row + width,
                  [&](float& value) { value = static_cast<float>(value / length); });
  }
  return values;
}

}  // namespace

ZeroShotClassifier::ZeroShotClassifier(Device& device, int features, std::vector<float> attributes,
                                       int width)
    : device_(device),
      features_(features),
      width_(width),
      classes_(static_cast<int>(attributes.size() / width)),
      host_attributes_(unit_rows(std::move(attributes), width)),
      attributes_(device, host_attributes_) {
  check_tensor_size(1.0 * features * width, "the zero-shot weights");
  weights_ = Buffer<float>::zeros(device, Index{features} * width);
}

std::vector<float> ZeroShotClassifier::class_scores(const float* x, int rows) const {
  const Buffer<float> per_class(device_, Index{features_} * classes_),
      scores(device_, Index{rows} * classes_);
  device_.run(Matmul{.rows = features_,
                     .columns = classes_,
                     .depth = width_,
                     .a = weights_.data(),
                     .b = attributes_.data(),
                     .b_transposed = true,
                     .c = per_class.data()});
  device_.run(Matmul{.rows = rows,
                     .columns = classes_,
                     .depth = features_,
                     .a = x,
                     .b = per_class.data(),
                     .c = scores.data()});
  std::vector<float> values = scores.download();
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw Error("the zero-shot scores are not finite; scale the features down");
  return values;
}

double ZeroShotClassifier::descend(const Examples& examples, std::span<const int> rows,
                                   std::span<const int> peers, double rate) {
  const int batch = static_cast<int>(rows.size());
  const Buffer<float> x(device_, Index{batch} * features_);
  std::vector<float> picked;
  for (const Index row : rows)
    picked.insert(picked.end(), examples.host_x.begin() + row * features_,
                  examples.host_x.begin() + (row + 1) * features_);
  x.upload(picked);
  const std::vector<float> scores = class_scores(x.data(), batch);

  double loss = 0;
  std::vector<float> directions;
  for (Index i = 0; i < batch; ++i) {
    const Index label = examples.labels[rows[i]];
    const auto violation = [&](Index y) {
      return (y != label ? 1.0 : 0.0) + scores[i * classes_ + y] - scores[i * classes_ + label];
    };
    const Index worst = std::ranges::max(peers, {}, violation);
    loss += violation(worst) / batch;
    for (int a = 0; a < width_; ++a) {
      directions.push_back(static_cast<float>(
          rate / batch *
          (host_attributes_[label * width_ + a] - host_attributes_[worst * width_ + a])));
    }
  }
  const Buffer<float> step(device_, directions);
  device_.run(Matmul{.rows = features_,
                     .columns = width_,
                     .depth = batch,
                     .a = x.data(),
                     .a_transposed = true,
                     .b = step.data(),
                     .c = weights_.data(),
                     .write = Write::accumulate});
  return loss;
}

void ZeroShotClassifier::fit(const Examples& examples, std::span<const int> peers,
                             const ZeroShotRecipe& recipe) {
  const Random start = Random{recipe.seed}.fork(0), order = Random{recipe.seed}.fork(1);
  std::vector<float> weights(weights_.size());
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = static_cast<float>(0.1 * start.uniform(i));
  weights_.upload(weights);

  const Index count = examples.count();
  std::vector<int> rows(std::min(recipe.batch, examples.count()));
  Index position = 0;
  Stage stage("fitting");
  for (int step = 0; step < recipe.steps; ++step) {
    stage.reach(step, recipe.steps);
    for (int& row : rows) {
      row = static_cast<int>(order.fork(position / count).permute(position % count, count));
      ++position;
    }
    descend(examples, rows, peers, 2 * step < recipe.steps ? recipe.rate : recipe.rate / 2);
  }
}

ZeroShotScore ZeroShotClassifier::score(const Examples& examples,
                                        std::span<const int> candidates) const {
  const std::vector<float> scores = class_scores(examples.x.data(), examples.count());
  std::map<int, std::pair<double, double>> right_and_all;
  for (Index i = 0; i < examples.count(); ++i) {
    const int guess =
        std::ranges::max(candidates, {}, [&](int y) { return scores[i * classes_ + y]; });
    auto& [right, all] = right_and_all[examples.labels[i]];
    right += guess == examples.labels[i] ? 1 : 0;
    ++all;
  }
  ZeroShotScore result{0, 0};
  for (const auto& [label, tally] : right_and_all) {
    result.per_image += 100 * tally.first / examples.count();
    result.per_class += 100 * tally.first / tally.second / right_and_all.size();
  }
  return result;
}

ZeroShotRecipe ZeroShotClassifier::best_recipe(const Examples& train, std::span<const int> peers,
                                               const Examples& validation,
                                               std::span<const int> candidates, std::uint64_t seed,
                                               const SearchReport& report) {
  ZeroShotRecipe best;
  double best_accuracy = -1;
  for (const int steps : {20, 80, 320}) {
    for (const double rate : {0.01, 0.1, 1.0, 10.0, 100.0}) {
      const ZeroShotRecipe recipe{.rate = rate, .steps = steps, .seed = seed};
      fit(train, peers, recipe);
      const double accuracy = score(validation, candidates).per_image;
      if (accuracy <= best_accuracy) continue;
      best = recipe;
      best_accuracy = accuracy;
    }
    report(steps, best, best_accuracy);
  }
  return best;
}

Examples Examples::of_classes(Device& device, std::span<const float> features,
                              std::span<const int> labels, std::span<const int> classes) {
  const std::size_t width = features.size() / labels.size();
  std::vector<float> x;
  std::vector<int> kept;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!std::ranges::binary_search(classes, labels[i])) continue;
    std::ranges::copy(features.subspan(i * width, width), std::back_inserter(x));
    kept.push_back(labels[i]);
  }
  if (kept.empty())
    throw Error("class {} and the others on its line of the split have no images",
                classes.front() + 1);
  return {device, std::move(x), std::move(kept)};
}

void Examples::shuffle_labels(std::uint64_t seed) {
  const std::vector<int> before = labels;
  for (int i = 0; i < count(); ++i) labels[i] = before[Random{seed}.permute(i, count())];
}

}  // namespace parsimony
