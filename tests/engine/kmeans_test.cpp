#include "engine/clustering/kmeans.h"

#include <set>

#include "tests/cases/cases.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("k-means finds well-separated clusters", "[device]") {
  const Rows rows = GENERATE(Rows{150, 20}, Rows{160, 20, 8});
  const cases::ClusteredRows made = cases::clustered_rows({rows, 4, 4, 0.02F});
  Device device = test_device();
  const Buffer<float> x(device, made.x);
  CHECK(normalized_mutual_information(kmeans(device, rows, x.data(), 4).labels, made.labels) >
        1 - 1e-9);
  CHECK_ERROR(kmeans(device, rows, x.data(), 200), "200");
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
