#include "engine/clustering/kmeans.h"

#include <set>

#include "engine/clustering/neighbours.h"
#include "engine/clustering/ward.h"
#include "tests/blobs.h"
#include "tests/cases/cases.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("k-means finds well-separated clusters", "[device]") {
  const Rows rows = GENERATE(Rows{150, 20}, Rows{160, 20, 8});
  const cases::ClusteredRows made = cases::clustered_rows({rows, 4, 4, 0.02F});
  Device device = test_device();
  const Buffer<float> x(device, made.x);
  CHECK(normalized_mutual_information(kmeans(device, rows, x.data(), {.k = 4}).labels,
                                      made.labels) > 1 - 1e-9);
  CHECK_ERROR(kmeans(device, rows, x.data(), {.k = 200}), "200");
}

static std::vector<int> by_distance(std::span<const float> from, const Points& points) {
  std::vector<int> order = some_indices(points.count(), points.count(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return distance_between(from, points[i]); });
  return order;
}

TEST_CASE("each iteration of k-means is that of plain loops", "[device]") {
  const Points points = blobs(200, 3, 0.5F);
  Points centers = points.select(std::vector{0, 1, 2, 3, 4});
  int iterations = 0;
  const auto compare = [&](const Labels& found) {
    for (int i = 0; i < points.count(); ++i)
      REQUIRE(found[i] == by_distance(points[i], centers)[0]);
    if (++iterations < 4) centers = means_of(points, found);
    return iterations < 4;
  };
  Device device = test_device();
  const KMeans result = kmeans(device, points, {.k = 5, .start = centers.values, .watch = compare});
  CHECK(result.iterations == 3);
  CHECK(relative_error(result.centers.values, centers.values) < 1e-6);
}

TEST_CASE("Ward's tree merges whichever two clusters add least to the sum of squares") {
  const Points points = blobs(40, 3, 0.6F);
  Device device(DeviceChoice::cpu);
  const WardTree tree(device, points, 40);
  Labels labels = blob_labels(40, 40);
  for (int k = 39; k > 1; --k) {
    const Points means = means_of(points, labels);
    const auto members = members_of(labels);
    std::map<double, std::pair<int, int>> by_cost;
    for (int a = 0; a <= k; ++a) {
      for (int b = 0; b < a; ++b)
        by_cost[std::pow(distance_between(means[a], means[b]), 2) /
                (1.0 / members[a].size() + 1.0 / members[b].size())] = {a, b};
    }
    std::ranges::replace(labels, by_cost.begin()->second.first, by_cost.begin()->second.second);
    labels = largest_first(labels);
    REQUIRE(normalized_mutual_information(tree.cut(k), labels) > 1 - 1e-9);
  }
}

TEST_CASE("neighbours are those of a plain search") {
  const int count = GENERATE(300, 9000);  // the larger is searched by its clusters
  const Points points = unit_length(blobs(count, 12, 0.1F));
  Device device(DeviceChoice::cpu);
  const Neighbours found = find_neighbours(device, points, 5);
  for (int i = 0; i < count; i += count / 10) {
    const std::vector<int> plain = by_distance(points[i], points);
    for (int j = 0; j < 5; ++j) REQUIRE(found[i].at(j).point == plain[j + 1]);
  }
  CHECK(top_k(std::vector<float>{1, 3, -INFINITY, 3}, 9) == std::vector{1, 3, 0, 2});
}

TEST_CASE("NMI is 2 I / (H1 + H2)") {
  const auto nmi = [](const std::vector<int>& a, const std::vector<int>& b) {
    return normalized_mutual_information(a, b);
  };
  CHECK(std::abs(nmi({0, 0, 1, 1}, {5, 5, 2, 2}) - 1) < 1e-12);
  CHECK(std::abs(nmi({0, 0, 1, 1}, {0, 1, 0, 1})) < 1e-12);
  CHECK(std::abs(nmi({0, 0, 1, 1}, {0, 1, 2, 3}) - 2.0 / 3) < 1e-12);
}

TEST_CASE("first centres are rows of the batch, repeated if there are too few", "[device]") {
  const std::vector<float> rows =
      GENERATE(std::vector<float>{1, 5, 9}, std::vector<float>{4, 4, 4}, std::vector<float>{7});
  const int count = static_cast<int>(rows.size());
  Device device = test_device();
  Clusters clusters(device, {1, 1}, count, 1, {.k = 5});
  clusters.reseed(Tensor(device, {.n = count}, rows), {1});
  const std::vector<float> centers = clusters.centers().download();
  CHECK(std::set(centers.begin(), centers.end()) == std::set(rows.begin(), rows.end()));
}

TEST_CASE("reseeding replaces only the centres with fewer than ten rows", "[device]") {
  Device device = test_device();
  Clusters clusters(device, {1, 1}, 3, 1, {.k = 3});
  clusters.set_centers(std::vector<float>{1, 50, 5});
  clusters.hits().upload(std::vector<Index>{10, 9, 400});
  clusters.reseed(Tensor(device, {.n = 3}, std::vector<float>{1, 5, 9}), {1});
  CHECK(clusters.centers().download() == std::vector<float>{1, 9, 5});
  CHECK(clusters.hits().download() == std::vector<Index>(3));
}

}  // namespace parsimony
