// The promises of docs/kmeans.md, on rows that are made to break them.
#include <numeric>
#include <optional>

#include "engine/clustering/kmeans.h"
#include "engine/clustering/principal_axes.h"
#include "engine/clustering/ward_seeds.h"
#include "kernels/kmeans/codes.h"
#include "tests/blobs.h"
#include "tests/support.h"

namespace parsimony {
namespace {

using Distortion = float (*)(float value, int row, int column);
const std::map<std::string, Distortion> hard_rows = {
    {"plain", [](float value, int, int) { return value; }},
    {"ties", [](float value, int, int column) { return column < 9 ? std::round(value) : 0; }},
    {"near ties",
     [](float value, int, int column) { return column < 3 ? std::round(value) : 1e-5F * value; }},
    {"all equal", [](float, int, int) { return 0.1F; }},
    {"a far offset", [](float value, int, int) { return value + 1e5F; }},
    {"two far groups", [](float value, int row, int) { return value + (row % 2 == 0 ? 1e4F : 0); }},
    {"a tiny spread", [](float value, int, int) { return 1 + 1e-6F * value; }},
    {"squares that underflow", [](float value, int, int) { return 1e-24F * value; }},
    {"squares that overflow", [](float value, int, int) { return 1e22F * value; }},
    {"outlying columns",
     [](float value, int, int column) { return column % 40 == 7 ? 1e3F * value : value; }},
    {"outlying rows",
     [](float value, int row, int) { return row % 17 == 3 ? 1e36F * value : value; }},
    {"heavy tails", [](float value, int, int) { return 1 / value; }}};

// The spread falls from column to column, as that of features does.
Points distorted(const std::string& kind, int count, int dim) {
  Points points{dim, normal_values(Index{count} * dim, 5)};
  for (int i = 0; i < count; ++i) {
    for (int d = 0; d < dim; ++d)
      points[i][d] =
          hard_rows.at(kind)((points[i][d] + 1e-7F) * 4 / static_cast<float>(4 + d), i, d);
  }
  return points;
}

Labels nearest_in_float64(const Points& points, const Points& centers) {
  Labels labels(points.count());
  reference::run(Assign{{points.count(), points.dim},
                        centers.count(),
                        points.values.data(),
                        centers.values.data(),
                        labels.data()});
  return labels;
}

std::vector<float> first_rows(const Points& points, int count) {
  return {points.values.begin(), points.values.begin() + Index{count} * points.dim};
}

double inertia_of(Device& device, const Points& points, const Points& centers) {
  const std::vector<double> distances = squared_distances(
      device, RowSource::on(device, points.count(), points.dim, points.values.data()), centers);
  return std::accumulate(distances.begin(), distances.end(), 0.0);
}

}  // namespace

TEST_CASE("every label is float64's nearest centre, whichever way it is found", "[device]") {
  // A CPU turns to bytes only for many rows, and the emulator is slow.
  const int count = testing_cuda() ? 70 : 2101, dim = testing_cuda() ? 35 : 131;
  const int k = testing_cuda() ? 37 : 133;
  for (const auto& [kind, distortion] : hard_rows) {
    const Points points = distorted(kind, count, dim);
    std::optional<KMeans> first;
    for (const auto& [width, disabled] :
         {std::pair{0, "bytes"}, {32, "none"}, {0, "none"}, {0, "vnni"}, {32, "vnni"}}) {
      if (testing_cuda() && first && (width == 0 || disabled == std::string("vnni"))) continue;
      Device device = test_device({.disabled_families = {disabled}});
      const KMeans result = kmeans(
          device, points,
          {.k = k, .max_iterations = 1, .start = first_rows(points, k), .code_width = width});
      CAPTURE(kind, width, disabled);
      if (!first) {
        first = result;
        CHECK(result.labels == nearest_in_float64(points, result.centers));
      }
      CHECK(result.code_width == width);
      CHECK(result.labels == first->labels);
      CHECK(result.centers.values == first->centers.values);
    }
  }
}

TEST_CASE("centres in several slabs give the same labels") {
  const Points points = distorted("plain", 2500, 64);
  Device device(DeviceChoice::cpu);
  const Labels right = nearest_in_float64(points, {64, first_rows(points, 1101)});
  for (const int width : {0, 32}) {
    CHECK(kmeans(device, points,
                 {.k = 1101,
                  .max_iterations = 0,
                  .start = first_rows(points, 1101),
                  .code_width = width})
              .labels == right);
  }
}

TEST_CASE("a bound is never above the distance, and is near it", "[device]") {
  constexpr int count = 40, dim = 150;
  Device device = test_device();
  for (const auto& [kind, distortion] : hard_rows) {
    const Points points = distorted(kind, count, dim);
    Device host(DeviceChoice::cpu);
    const PrincipalAxes axes(host, distorted(kind, 200, dim), 32);
    const Buffer<float> x(device, points.values), origin(device, axes.origin()),
        mixed(device, axes.mixed(32));
    for (const int width : {32, 160}) {
      const Buffer<std::uint8_t> on_bytes(device, Index{count} * width);
      const Buffer<float> on_lengths(device, Index{count} * CodeLengths::floats);
      device.run(Encode{count, dim, width, center_levels, x.data(), origin.data(),
                        width < dim ? mixed.data() : nullptr, on_bytes.data(), on_lengths.data()});
      const std::vector<std::uint8_t> bytes = on_bytes.download();
      const std::vector<float> lengths = on_lengths.download();
      int too_high = 0;
      double bounds = 0, distances = 0;
      for (int pair = 0; pair < count * count; ++pair) {
        const int i = pair / count, j = pair % count;
        int product = 0;
        double distance = 0;
        for (int d = 0; d < width; ++d)
          product += (bytes[i * width + d] - zero_byte) * (bytes[j * width + d] - zero_byte);
        for (int d = 0; d < dim; ++d) distance += std::pow(double{points[i][d]} - points[j][d], 2);
        const float bound = distance_bound(CodeLengths::at(lengths.data(), i),
                                           CodeLengths::at(lengths.data(), j), product);
        too_high += bound <= distance ? 0 : 1;
        bounds += bound, distances += distance;
      }
      CAPTURE(kind, width);
      CHECK(too_high == 0);
      if (kind == "plain" || kind == "a far offset") CHECK(bounds > 0.8 * distances);
    }
  }
}

TEST_CASE("a huge row that passes through a cluster leaves no trace in its mean", "[device]") {
  const Points points{2, {0, 1, 0, 2, 0, 3e-9F, 1e30F, 1e30F, 1.5e30F, 1.5e30F}};
  Device device = test_device();
  const KMeans result = kmeans(device, points, {.k = 2, .start = {0, 0, 2.5e30F, 2.5e30F}});
  CHECK(result.iterations == 2);
  CHECK(result.labels == Labels{0, 0, 0, 1, 1});
  CHECK(result.centers[0][0] == 0);
  CHECK(result.centers[0][1] == 1);
  CHECK_ERROR(kmeans(device, Points{1, {1, NAN}}, {.k = 1}), "finite");
}

TEST_CASE("blocks, threads and a new start from saved centres change no bit") {
  const Points points = distorted("heavy tails", 3000, 40);
  Device one(DeviceChoice::cpu, {.threads = 1}), three(DeviceChoice::cpu, {.threads = 3});
  std::vector<float> saved;
  const auto save = [&](int iterations, Index, const Buffer<float>& centers) {
    if (iterations == 1) saved = centers.download();
  };
  const KMeans whole = kmeans(one, points, {.k = 20, .progress = save});
  RowSource in_blocks = RowSource::on(three, 3000, 40, points.values.data());
  in_blocks.block = 701;
  const KMeans blocked = kmeans(three, in_blocks, {.k = 20});
  const KMeans resumed = kmeans(three, points, {.k = 20, .start = saved});
  CHECK(blocked.centers.values == whole.centers.values);
  CHECK(resumed.centers.values == whole.centers.values);
  CHECK(resumed.iterations + 1 == whole.iterations);
}

TEST_CASE("the first centres find every one of many blobs, and a few far rows") {
  Device device(DeviceChoice::cpu);
  Points points = blobs(9000, 300, 0.01F, 16);
  const double least = inertia_of(device, points, means_of(points, blob_labels(9000, 300)));
  for (const int row : {17, 4000, 8999}) points[row][row % 16] = 1e4F;
  const Points seeds =
      ward_seeds(device, RowSource::on(device, 9000, 16, points.values.data()), 303, 0);
  CHECK(inertia_of(device, points, seeds) < 1.3 * least);
}

TEST_CASE("the first centres are finite on any rows") {
  Device device(DeviceChoice::cpu);
  for (const auto& [kind, distortion] : hard_rows) {
    const Points points = distorted(kind, 2600, 8);
    const Points seeds =
        ward_seeds(device, RowSource::on(device, 2600, 8, points.values.data()), 50, 0);
    CAPTURE(kind);
    CHECK(std::ranges::count_if(seeds.values, [](float value) { return std::isfinite(value); }) ==
          400);
  }
}

}  // namespace parsimony
