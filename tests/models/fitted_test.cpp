// Features, and what is fitted on them.
#include "engine/clustering/kmeans.h"
#include "models/fitted/few_labels.h"
#include "models/fitted/groups.h"
#include "models/fitted/last_layer.h"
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

  Labels given(120, -1), with_outlier_unknown = truth;
  with_outlier_unknown[50] = -1;
  for (const int i : choose_questions(device, points, neighbours, given, 4, 0)) given[i] = truth[i];
  CHECK(Spreading(device, points).spread(given) == with_outlier_unknown);
  given = truth;
  given[9] = 0;
  const std::vector<Contradiction> doubts =
      contradicted_labels(device, points, neighbours, given, 0);
  CHECK((doubts.size() == 1 && doubts[0].point == 9 && doubts[0].rival == 1));
}

}  // namespace parsimony
