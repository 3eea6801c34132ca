// Inputs that break kernels like these, with the right values worked out by hand.
#include "engine/clustering/seeding.h"
#include "tests/cases/cases.h"
#include "tests/support.h"

namespace parsimony {
namespace {

using Floats = std::vector<float>;

struct Clustered {
  Device device;
  Operands operands{device};

  Clustered(const Rows& rows, const Floats& x, const Floats& centers, Smoothing smoothing = {0},
            Precision precision = Precision::fp32)
      : device(test_device({.precision = precision})) {
    device.run(cases::cluster_loss_on(operands, rows, x, centers, smoothing));
  }
  Floats operator[](const char* name) const { return operands.result(name); }
};

struct Pooled {
  Floats y, winners, dx;
};

// `cells` has one value per pixel, which every channel repeats.
Pooled pool(const PoolShape& s, const Floats& cells) {
  Device device = test_device();
  Operands o(device);
  Floats x;
  for (const float cell : cells) x.insert(x.end(), s.channels, cell);
  const PoolForward forward{s, o.input(x), o.output("y", s.output_size()),
                            o.output<std::uint8_t>("winners", s.output_size())};
  device.run(forward);
  device.run(PoolBackward{s, forward.x, forward.y, o.input(Floats(s.output_size(), 1)),
                          forward.winners, o.output("dx", s.input_size())});
  return {o.result("y"), o.result("winners"), o.result("dx")};
}

}  // namespace

TEST_CASE("the centre of equal rows is that row", "[device]") {
  const float value = GENERATE(1234567.0F, 100.1F);
  const Rows rows = GENERATE(Rows{2048, 1}, Rows{2048, 37}, Rows{500, 20}, Rows{2048, 9, 32});
  Device device = test_device();
  const Buffer<float> x(device, std::vector(rows.size(), value)),
      centers = Buffer<float>::zeros(device, rows.dim);
  const Buffer<int> labels = Buffer<int>::zeros(device, rows.count), counts(device, 1);
  const Buffer<Index> hits = Buffer<Index>::zeros(device, 1);
  device.run(UpdateCenters{
      rows, 1, x.data(), labels.data(), {1}, centers.data(), counts.data(), hits.data()});
  for (const float center : centers.download())
    CHECK(std::abs(center - value) <= 2 * (std::nextafter(value, INFINITY) - value));
}

TEST_CASE("the worked example of docs/method.md", "[device]") {
  const Clustered result({3, 1}, {0, 2, 10}, {1, 8}, {0.5F});
  CHECK(result["centers"] == Floats{1, 9});
  CHECK(result["penalty"] == Floats{0.5F});
  CHECK(relative_error(result["dx"], Floats{-1.0F / 3, 1.0F / 3, 1.0F / 3}) < 1e-6);
}

TEST_CASE("an empty cluster keeps its centre, or shrinks", "[device]") {
  CHECK(Clustered({1, 1}, {2}, {0, 40}, {0.75F, EmptyRule::keep})["centers"] == Floats{1.5F, 40});
  CHECK(Clustered({1, 1}, {2}, {0, 40}, {0.75F, EmptyRule::shrink})["centers"] == Floats{1.5F, 10});
}

TEST_CASE("rows far from the origin get the nearer centre", "[device]") {
  const Precision precision = GENERATE(from_range(test_precisions()));
  const int dim = GENERATE(1, 300, 2100), count = GENERATE(16, 640), interleave = GENERATE(1, 4);
  if (dim * count > 200000) return;  // slow under emulation, and no other path
  CAPTURE(dim, count, interleave);
  const Rows rows{count, dim, interleave};
  Floats x(rows.size()), centers, expected;
  for (const float center : {100000.0F, -3e6F, 100001.0F})
    centers.insert(centers.end(), dim, center);
  for (int i = 0; i < count; ++i) {
    for (int d = 0; d < dim; ++d) x[rows.offset(i, d)] = 100000 + static_cast<float>(i % 16) / 16;
    expected.push_back(i % 16 <= 8 ? 0 : 2);
  }
  CHECK(relative_error(Clustered(rows, x, centers, {0}, precision)["labels"], expected) == 0);
}

TEST_CASE("adding a constant to rows and centres changes no label", "[device]") {
  const Precision precision = GENERATE(from_range(test_precisions()));
  const Rows rows{70, 10};
  cases::ClusteredRows made = cases::clustered_rows({rows, 150, 150, 2});
  const auto shifted = [](Floats values, float by) {
    for (float& value : values) value = std::round(value * 8) / 8 + by;  // eighths stay exact
    return values;
  };
  const auto labels = [&](float by) {
    return Clustered(rows, shifted(made.x, by), shifted(made.centers, by), {0},
                     precision)["labels"];
  };
  CHECK(labels(50000) == labels(0));
}

TEST_CASE("factors that lose the most to TF32 still give the nearer centre", "[device]") {
  // Cut to 11 bits, the first centre loses 2^-10 of its product with the row and the second
  // nothing, so that the second scores better, though it is five times as far.
  constexpr int dim = 128, count = 300;
  Floats centers(dim, 1 + 0x1p-10F - 0x1p-22F);
  centers.resize(2 * Index{dim}, 1 - 0x1p-9F);
  Device device = test_device({.precision = test_precisions().back()});
  const Buffer<float> x(device, Floats(Index{count} * dim, 1 + 0x1p-11F - 0x1p-22F)),
      on_device(device, centers);
  const Buffer<int> labels(device, count);
  const auto assign =
      AnyOperation::of(Assign{{count, dim}, 2, x.data(), on_device.data(), labels.data()});
  for (const std::string& candidate : candidates_of(device, assign)) {
    labels.upload(std::vector(count, -1));
    const Forcing forcing(device, assign, candidate);
    device.run(assign);
    CAPTURE(candidate);
    CHECK(labels.download() == std::vector(count, 0));
  }
}

TEST_CASE("tiny distances are not lost to cancellation", "[device]") {
  const double sum =
      8 * Clustered({4, 1}, {-1.0001F, -0.9999F, 0.9999F, 1.0001F}, {-1, 1}, {0.9F})["penalty"][0];
  CHECK(std::abs(sum - 4e-8) < 1e-10);
}

TEST_CASE("a tie goes to the lower index", "[device]") {
  const int dim = GENERATE(1, 256), lower = GENERATE(0, 5, 127), higher = GENERATE(128, 130, 259);
  Floats centers(Index{260} * dim, 50);
  std::fill_n(&centers[Index{lower} * dim], dim, 4);
  std::fill_n(&centers[Index{higher} * dim], dim, 2);
  CHECK(Clustered({1, dim}, Floats(dim, 3), centers)["labels"] ==
        Floats(1, static_cast<float>(lower)));
  CHECK(Clustered({1, 1}, {3}, {9, 4, 2, 4})["labels"] == Floats{1});
}

TEST_CASE("rows that are not finite get labels in range", "[device]") {
  const int dim = GENERATE(1, 256);
  Floats x;
  for (const float value : {NAN, INFINITY, -INFINITY, 3e38F}) x.insert(x.end(), dim, value);
  for (const float label : Clustered({4, dim}, x, normal_values(Index{3} * dim, 1))["labels"])
    CHECK((label >= 0 && label < 3));
}

TEST_CASE("degenerate batches give finite centres and no penalty", "[device]") {
  const int count = GENERATE(1, 9), k = GENERATE(1, 20);
  const Rows rows{count, 10};
  const Floats x(rows.size(), 3);
  Device device = test_device();
  const Buffer<float> on_x(device, x), centers(device, Floats(Index{k} * 10, NAN));
  seed_centers(device, {rows, on_x.data()}, std::vector(k, true), {1}, centers.data());
  const Clustered result(rows, x, centers.download(), {0.5F});
  CHECK(relative_error(result["centers"], Floats(Index{k} * 10, 3)) < 1e-6);
  CHECK(result["penalty"][0] < 1e-12);
  CHECK(result["counts"][0] == static_cast<float>(count));
}

TEST_CASE("a row as long as AlexNet's first layer", "[device][long]") {
  const Case make = cases::cluster_loss({{3, 290400}, 2});
  Device oracle(open_reference_backend()),
      device = test_device({.precision = test_precisions().back()});
  Operands expected(oracle), actual(device);
  oracle.run(make(expected));
  device.run(make(actual));
  CHECK(actual.difference_from(expected, 1e-5) == "");
}

TEST_CASE("k-means++ draws in proportion to the weights", "[device]") {
  Device device = test_device();
  const auto shares = [&](const Floats& weights) {
    const Buffer<float> on_device(device, weights);
    Floats drawn(weights.size());
    for (std::uint64_t seed = 0; seed < 2000; ++seed) {
      SeedCandidate winner;
      device.run(DrawRow{4, 10, on_device.data(), Random{seed}.fork(0), &winner});
      drawn.at(winner.row - 10) += 1.0F / 2000;
    }
    return drawn;
  };
  const Floats weighted = shares({1, 0, 3, 6});
  CHECK(weighted[1] == 0);
  CHECK(relative_error(weighted, Floats{0.1F, 0, 0.3F, 0.6F}) < 0.06);
  CHECK(relative_error(shares({0, 0, 0, 0}), Floats(4, 0.25F)) < 0.12);
}

TEST_CASE("max pooling's gradient goes to the first maximum", "[device]") {
  const int channels = GENERATE(1, 35, 36);
  Floats expected(Index{4} * channels);
  std::fill_n(&expected[channels], channels, 1);
  CHECK(pool({1, 2, 2, channels, Pooling::max, 2, 2}, {1, 2, 2, 2}).dx == expected);
}

TEST_CASE("pooling passes on NaN and minus infinity in every lane", "[device]") {
  const int channels = GENERATE(3, 35, 36), at = GENERATE(0, 4, 8);
  const bool relu = GENERATE(false, true);
  Floats cells(9, 1);
  cells[at] = NAN;
  const Pooled highest = pool({1, 3, 3, channels, Pooling::max, 3, 2, relu}, cells);
  const Pooled mean = pool({1, 3, 3, channels, Pooling::average, 3, 2, relu}, cells);
  for (const Floats& y : {highest.y, mean.y})
    CHECK(std::ranges::all_of(y, [](float value) { return std::isnan(value); }));
  CHECK(highest.winners == Floats(channels, static_cast<float>(at)));

  const Pooled lowest = pool({1, 3, 3, channels, Pooling::max, 3, 2, relu}, Floats(9, -INFINITY));
  CHECK(lowest.y == Floats(channels, relu ? 0 : -INFINITY));
  CHECK(lowest.winners == Floats(channels, 0));
}

TEST_CASE("windows start inside the input, and averages count only its cells", "[device]") {
  const PoolShape sparse{1, 6, 7, 1, Pooling::max, 1, 2};
  CHECK(std::array{sparse.out_height(), sparse.out_width()} == std::array{3, 4});
  CHECK(relative_error(pool({1, 1, 4, 1, Pooling::average, 3, 2}, {1, 2, 3, 5}).y, Floats{2, 4}) <
        1e-6);
}

TEST_CASE("LRN divides alpha by its size", "[device]") {
  Device device = test_device();
  Operands o(device);
  device.run(LrnForward{{1, 1}, o.input<float>({100}), o.output("y", 1)});
  CHECK(std::abs(o.result("y")[0] - 100 * std::pow(1.2, -0.75)) < 1e-4);
}

}  // namespace parsimony
