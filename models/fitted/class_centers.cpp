#include "models/fitted/class_centers.h"

#include <numeric>

#include "engine/clustering/neighbours.h"

namespace parsimony {
namespace {

constexpr float least_distance = 1e-6F;

Points whitening_within(Device& device, Points points, const Labels& labels, const Points& means) {
  for (int i = 0; i < points.count(); ++i) points.add_to(i, means[labels[i]], -1);
  return whitening_of(device, points, 0.3F);
}

}  // namespace

ClassCenters ClassCenters::of(Device& device, Points features, const Labels& labels) {
  const Points points = unit_length(narrowed(std::move(features)));
  const Labels classes = largest_first(labels);
  const Points means = means_of(points, classes);
  ClassCenters fitted{whitening_within(device, points, classes, means)};
  fitted.centers = unit_length(products_of(device, means, fitted.whitening));
  const Points whitened = unit_length(products_of(device, points, fitted.whitening));

  std::vector<float> sums(means.count());
  for (int i = 0; i < points.count(); ++i)
    sums[classes[i]] += 1 - dot(whitened[i], fitted.centers[classes[i]]);
  // Two made-up images of the usual spread steady that of a small class.
  const float usual = std::accumulate(sums.begin(), sums.end(), 0.0F) /
                      static_cast<float>(std::max(points.count() - means.count(), 1));
  for (const std::vector<int>& members : members_of(classes))
    fitted.spreads.push_back(
        std::max((sums[fitted.spreads.size()] + 2 * usual) / static_cast<float>(members.size() + 1),
                 least_distance));
  return fitted;
}

std::vector<float> ClassCenters::novelty_of(Device& device, Points features) const {
  const Points whitened =
      unit_length(products_of(device, narrowed(std::move(features)), whitening));
  std::vector<float> novelty;
  for_each_product(device, whitened, centers, [&](int, std::span<const float> cosines) {
    const std::vector<int> nearest = top_k(cosines, 3);
    const auto distance = [&](int center) { return std::max(1 - cosines[center], least_distance); };
    const float from_rivals =
        nearest.size() > 1 ? std::sqrt(distance(nearest[1]) * distance(nearest.back())) : 1;
    novelty.push_back(distance(nearest[0]) / std::sqrt(spreads[nearest[0]] * from_rivals));
  });
  return novelty;
}

// A logit is `sharpness` times a cosine, taken from the middle of the classes. That is so sharp
// that training then changes little but its mistakes.
void start_at_centers(const Model& model, const Points& inputs, const Labels& labels) {
  constexpr float sharpness = 60;
  Device& device = model.device();
  Points means = means_of(inputs, labels);
  const Points whitening = whitening_within(device, inputs, labels, means);
  const std::vector<std::vector<int>> members = members_of(labels);
  std::vector<int> present;
  for (int label = 0; label < means.count(); ++label) {
    if (!members[label].empty()) present.push_back(label);
  }
  const Points middle = means_of(means.select(present), Labels(present.size()));
  for (const int label : present) means.add_to(label, middle[0], -1);

  Points sample = inputs.select(some_indices(inputs.count(), 2000, 0));
  for (int i = 0; i < sample.count(); ++i) sample.add_to(i, middle[0], -1);
  sample = products_of(device, sample, whitening);
  const float length =
      std::sqrt(dot(sample.values, sample.values) / static_cast<float>(sample.count()));
  if (!(length > 0)) return;

  const Points directions = products_of(device, unit_length(products_of(device, means, whitening)),
                                        transposed(whitening));
  const int classes = model.network().output().c;
  Points weights = Points::zeros(classes, inputs.dim);
  std::vector<float> biases(classes, -sharpness);
  for (const int label : present) {
    weights.add_to(label, directions[label], sharpness / length);
    biases[label] = -dot(weights[label], middle[0]);
  }
  const std::string& last = model.network().layers().back().name;
  model.parameter(last + ".weight").upload(weights.values);
  model.parameter(last + ".bias").upload(biases);
}

}  // namespace parsimony
