// Features, and what is fitted on them.
#include <numeric>

#include "engine/clustering/kmeans.h"
#include "models/fitted/class_centers.h"
#include "models/fitted/few_labels.h"
#include "models/fitted/groups.h"
#include "models/fitted/held_out.h"
#include "models/fitted/last_layer.h"
#include "models/fitted/patch_centers.h"
#include "models/fitted/spreading.h"
#include "tests/blobs.h"

namespace parsimony {

TEST_CASE("features are a plain product, in any batches", "[device]") {
  Images images{1, 1, 3, {}, Labels(7)};
  for (int i = 0; i < 21; ++i) images.pixels.push_back(i * 37 % 256);
  Device device = test_device();
  Model model(
      device,
      Network("two", {.c = 3}).dense("fc1", {.units = 2}).relu().dense("fc2", {.units = 4}));
  model.parameter("fc1.weight").upload(std::vector<float>{1, 0, 0, 0, 2, -3});
  const Points rows =
      extract_features(model, on_device(device, images, {.scale = {1}}),
                       feature_node(model.network()), {.batch = GENERATE(1, 3, 16)});
  std::vector<float> plain;
  for (int i = 0; i < 7; ++i)
    plain.insert(plain.end(), {1.0F * images.image(i)[0],
                               2.0F * images.image(i)[1] - 3.0F * images.image(i)[2]});
  CHECK(rows.values == plain);
}

TEST_CASE("a fitted last layer is as good as plain logistic regression") {
  const Points x = blobs(400, 2, 0.7F, 4);
  const Labels y = blob_labels(400, 2);
  // The mean loss of the logit w . x + b, after which it takes a step of `rate`.
  const auto descend = [&](Points& w, float& b, float rate) {
    double loss = 0;
    const Points before = w;
    const float bias = b;
    for (int i = 0; i < x.count(); ++i) {
      const float p = 1 / (1 + std::exp(-dot(before[0], x[i]) - bias)),
                  step = rate * (y[i] - p) / x.count();
      loss -= std::log(y[i] == 1 ? p : 1 - p) / x.count();
      w.add_to(0, x[i], step);
      b += step;
    }
    return loss;
  };
  Points plain = Points::zeros(1, 4);
  float plain_bias = 0;
  for (int step = 0; step < 300; ++step) descend(plain, plain_bias, 2);

  Device device(DeviceChoice::cpu);
  Model model(device,
              Network("probe", {.c = 4}).dense("unused", {.units = 4}).dense("fc", {.units = 2}));
  fit_last_layer(model, x, y);
  const Points both{4, model.parameter("fc.weight").download()};
  const std::vector<float> biases = model.parameter("fc.bias").download();
  Points ours = both.select(std::vector{1});
  ours.add_to(0, both[0], -1);
  float bias = biases[1] - biases[0];
  CHECK(descend(ours, bias, 0) < 1.02 * descend(plain, plain_bias, 0));
  CHECK_ERROR(fit_last_layer(model, x, {0}), "1 labels");
}

TEST_CASE("groups, questions, labels and outliers follow the blobs") {
  Points points = blobs(120, 4, 0.08F);
  points[50][11] = 1;
  points = normalize(points);
  const Labels truth = blob_labels(120, 4);
  Device device(DeviceChoice::cpu);
  const Neighbours neighbours = find_neighbours(device, points, 10);
  CHECK(choose_group_count(device, points, neighbours, 0).k == 4);
  CHECK(normalized_mutual_information(find_groups(device, points, 4, 0), truth) > 1 - 1e-9);
  CHECK(outliers_among(neighbours, 1) == std::vector{50});

  Labels given(120, -1);
  for (const int i : choose_questions(device, points, neighbours, given, 4, 0)) given[i] = truth[i];
  CHECK(Spreading(device, points).spread(given) == truth);
  given = truth;
  given[9] = 0;
  const std::vector<Contradiction> doubts =
      contradicted_labels(device, points, neighbours, given, 0);
  CHECK((doubts.size() == 1 && doubts[0].point == 9 && doubts[0].rival == 1));
}

TEST_CASE("a blob without a label stays unknown, and so does a skipped point") {
  Device device(DeviceChoice::cpu);
  Labels given(90, -1), expected = blob_labels(90, 3);
  for (const int i : {0, 1, 3, 4}) given[i] = i % 3;
  std::ranges::replace(expected, 2, -1);
  const Spreading spreading(device, blobs(90, 3, 0.05F));
  CHECK(spreading.spread(given) == expected);
  expected[6] = -1;
  CHECK(spreading.spread(given, {6}) == expected);
}

TEST_CASE("junk stays unknown though it is all that has no label") {
  Device device(DeviceChoice::cpu);
  Labels given = blob_labels(90, 3);
  std::ranges::replace(given, 2, -1);
  CHECK(Spreading(device, blobs(90, 3, 0.05F)).spread(given) == given);
}

TEST_CASE("whitening makes a covariance the identity") {
  Device device(DeviceChoice::cpu);
  const Points matrix{3, {4, 2, 0, 2, 5, 1, 0, 1, 3}}, root = inverse_root(matrix);
  CHECK(relative_error(products_of(device, products_of(device, root, matrix), root).values,
                       std::vector<float>{1, 0, 0, 0, 1, 0, 0, 0, 1}) < 1e-6);
}

TEST_CASE("an unseen blob is more novel than any known point, also among many columns") {
  Device device(DeviceChoice::cpu);
  const Points all = blobs(120, 4, 0.02F, GENERATE(12, 1000));
  std::vector<int> known;
  Labels labels;
  for (int i = 0; i < 60; ++i) {
    if (i % 4 < 3) known.push_back(i), labels.push_back(2 * (i % 4));  // some classes are empty
  }
  const std::vector<float> novelty =
      ClassCenters::of(device, all.select(known), labels).novelty_of(device, all);
  std::vector<float> usual, unusual;
  for (int i = 60; i < 120; ++i) (i % 4 < 3 ? usual : unusual).push_back(novelty[i]);
  CHECK(auroc(usual, unusual) == 100);
}

TEST_CASE("similar shots share a fold, and a class of one image is in none") {
  Device device(DeviceChoice::cpu);
  Labels labels(16);
  labels[15] = 1;
  const Labels folds = folds_of_similar(device, blobs(16, 5, 0.01F), labels);
  for (int i = 0; i < 15; ++i) CHECK(folds[i] == folds[i % 5]);
  CHECK(std::set(folds.begin(), folds.end()) == std::set{-1, 0, 1, 2, 3, 4});
}

TEST_CASE("thresholds, ranks and confidences of known scores") {
  std::vector<float> scores(39);
  std::iota(scores.begin(), scores.end(), 1);
  CHECK(threshold_for(scores, 0.05) == 38);  // a 40th is above it if it is first or second
  CHECK(threshold_for(scores, 0.049) == 39);
  CHECK(threshold_for(scores, 0.001) == 39);
  CHECK(threshold_for(scores, 0) == INFINITY);
  CHECK(auroc({1, 2, 3, 4}, std::vector<float>{2, 5}) == 68.75);

  // It is right three times in four, so its odds should be 3.
  Points logits{2};
  Labels labels;
  for (int i = 0; i < 4000; ++i) {
    logits.values.insert(logits.values.end(), {10, 0});
    labels.push_back(i % 4 / 3);
  }
  CHECK(std::abs(std::exp(10 * best_logit_scale(logits, labels)) - 3) < 0.01);
  // Ten answers without a mistake allow odds of 11, and not certainty.
  logits.values.resize(20);
  CHECK(std::abs(std::exp(10 * best_logit_scale(logits, Labels(10))) - 11) < 0.01);
}

TEST_CASE("rare good patches get centres, and a strange one is far from them all") {
  Device device(DeviceChoice::cpu);
  Points patches = blobs(2000, 3, 0.02F);
  for (int i = 0; i < 2000; i += 400) patches[i][7] = 3;
  patches = unit_length(patches);
  const Points centers = fit_patch_centers(device, {12, std::bind_front(&Points::select, &patches)},
                                           some_indices(2000, 2000, 0), 0);
  CHECK(PatchMatches::of(device, patches, centers).score() < 0.01);
  patches[1][9] = 2;
  CHECK(PatchMatches::of(device, unit_length(patches), centers).distances[1] > 0.4);
}

}  // namespace parsimony
