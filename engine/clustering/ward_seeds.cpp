// Ward's method is quadratic, so it runs within cells of near points, and the cheapest merges of
// all the cells are made. Each round leaves a quarter of the points, and draws the cells afresh, so
// that a cluster that a border has cut can still be joined.
#include "engine/clustering/ward_seeds.h"

#include <numeric>
#include <optional>

#include "engine/clustering/kmeans.h"
#include "engine/clustering/ward_merges.h"
#include "kernels/cpu/context.h"

namespace parsimony {
namespace {

constexpr int usual_ward_cell = 256, largest_ward_cell = 1024;
constexpr int most_coarse_centers = 64;

struct WeightedPoints {
  Points points;
  std::vector<float> weights;  // how many rows each stands for
};

// k-means cannot part copies of one point, so a crowded cluster is cut up.
std::vector<std::vector<int>> ward_cells(Device& host, const Points& points, std::uint64_t seed) {
  const int count = points.count(), k = count / usual_ward_cell;
  if (count <= largest_ward_cell) return {some_indices(count, count, 0)};
  const Points sample = points.select(some_indices(count, std::max(10 * k, 512), seed));
  const KMeans coarse = kmeans(host, sample, {.k = k, .max_iterations = 0, .seed = seed});
  std::vector<std::vector<int>> cells;
  for (const std::vector<int>& members :
       members_of(nearest_centers(host, points, coarse.centers))) {
    const Index size = std::ssize(members), parts = ceil_div<Index>(size, largest_ward_cell);
    for (Index part = 0; part < parts; ++part) {
      const auto [begin, end] = cpu::split(size, parts, part);
      cells.emplace_back(members.begin() + begin, members.begin() + end);
    }
  }
  return cells;
}

// Squared, below the diagonal. Where the products cancel or overflow, a pair is measured directly.
Points distances_in_cell(cpu::Context& context, const Points& all, const std::vector<int>& cell) {
  Points points = all.select(cell);
  const int count = points.count();
  const std::vector<float> origin = medians_of(points, 3);
  for (int i = 0; i < count; ++i) points.add_to(i, origin, -1);
  Points distances = Points::zeros(count, count);
  run(context, Matmul{.rows = count,
                      .columns = count,
                      .depth = points.dim,
                      .a = points.values.data(),
                      .b = points.values.data(),
                      .b_transposed = true,
                      .c = distances.values.data()});
  std::vector<float> squares(count);
  for (int i = 0; i < count; ++i) {
    const std::span<float> line = distances[i];
    squares[i] = line[i];
    for (int j = 0; j < i; ++j) {
      const float both = squares[i] + squares[j];
      line[j] = both - 2 * line[j];
      if (line[j] >= 1e-4F * both && both < INFINITY) continue;
      const float distance = distance_between(all[cell[i]], all[cell[j]]);
      line[j] = distance * distance;
    }
  }
  return distances;
}

std::vector<WardMerge> merges_in_cell(cpu::Context& context, const WeightedPoints& all,
                                      const std::vector<int>& cell) {
  std::vector<float> weights(cell.size());
  for (std::size_t i = 0; i < cell.size(); ++i) weights[i] = all.weights[cell[i]];
  std::vector<WardMerge> merges =
      ward_merges(distances_in_cell(context, all.points, cell), std::move(weights));
  for (WardMerge& merge : merges) merge = {cell[merge.into], cell[merge.gone], merge.cost};
  return merges;
}

// From the cheapest. A thread takes whole cells.
std::vector<WardMerge> merges_in_cells(Device& host, const WeightedPoints& all,
                                       std::uint64_t seed) {
  const std::vector<std::vector<int>> cells = ward_cells(host, all.points, seed);
  std::vector<std::vector<WardMerge>> of_cell(cells.size());
  host.run({.name = "WardMerges", .cpu = [&](cpu::Context& threads) {
              threads.parallel_for(std::ssize(cells), [&](Index i, int) {
                cpu::Context alone({.threads = 1});
                of_cell[i] = merges_in_cell(alone, all, cells[i]);
              });
            }});
  std::vector<WardMerge> merges;
  for (const std::vector<WardMerge>& some : of_cell)
    merges.insert(merges.end(), some.begin(), some.end());
  std::ranges::stable_sort(merges, {}, &WardMerge::cost);
  return merges;
}

// In place. A running mean leaves equal points exactly as they are.
void make_merges(WeightedPoints& all, std::span<const WardMerge> merges) {
  Points& points = all.points;
  std::vector<float>& weights = all.weights;
  const Labels joined = joined_by(merges, points.count());
  Labels place(joined.size());
  int kept = 0;
  for (int i = 0; i < std::ssize(joined); ++i) {
    const int to = place[i] = joined[i] == i ? kept++ : place[joined[i]];
    if (joined[i] == i) {
      if (to < i) std::ranges::copy(points[i], points[to].begin());
      weights[to] = weights[i];
      continue;
    }
    weights[to] += weights[i];
    const double part = weights[i] / weights[to];
    float *const mean = points[to].data(), *const point = points[i].data();
#pragma omp simd
    for (int d = 0; d < points.dim; ++d)
      mean[d] = static_cast<float>(mean[d] + part * (double{point[d]} - mean[d]));
  }
  points.values.resize(Index{kept} * points.dim);
  weights.resize(kept);
}

// Machines may round differently, so every process takes the first one's result.
Points merged_down(Device& host, WeightedPoints all, int k, Random random, Communicator& world) {
  for (int round = 0; world.leads() && all.points.count() > k; ++round) {
    const int count = all.points.count();
    const int left = count <= largest_ward_cell || count / 6 < k ? k : count / 4;
    const std::vector<WardMerge> merges = merges_in_cells(host, all, random.bits(round));
    make_merges(all, std::span(merges).first(std::min<std::size_t>(count - left, merges.size())));
  }
  all.points.values.resize(Index{k} * all.points.dim);
  all.points.values.shrink_to_fit();
  world.broadcast(host, all.points.values.data(), std::ssize(all.points.values), 0);
  return std::move(all.points);
}

WeightedPoints uniform_sample(const RowSource& rows, int count, std::uint64_t seed) {
  Points points = rows.select(some_indices(rows.count, count, seed));
  std::vector<float> weights(points.count(), 1);
  return {std::move(points), std::move(weights)};
}

// Priority sampling (Duffield, Lund and Thorup), by a mean of equal chances and of the distances.
// A few far rows can be most of the sum of squares, and a uniform sample would miss them.
WeightedPoints sample_by_distance(const RowSource& rows, std::vector<double> sizes, int count,
                                  Random random) {
  const double mean = std::accumulate(sizes.begin(), sizes.end(), 0.0) / rows.count;
  for (double& size : sizes) size = 1 + (mean > 0 ? size / mean : 0);
  std::vector<std::pair<float, int>> priorities(rows.count);
  for (int i = 0; i < rows.count; ++i) priorities[i] = {sizes[i] / random.uniform(i), i};
  std::ranges::nth_element(priorities, priorities.begin() + count, std::greater{});
  std::vector<int> chosen(count);
  for (int i = 0; i < count; ++i) chosen[i] = priorities[i].second;
  std::ranges::sort(chosen);
  std::vector<float> weights(count);
  for (int i = 0; i < count; ++i)
    weights[i] = static_cast<float>(std::max(priorities[count].first / sizes[chosen[i]], 1.0));
  return {rows.select(chosen), std::move(weights)};
}

}  // namespace

Points ward_seeds(Device& device, const RowSource& rows, int k, std::uint64_t seed) {
  std::optional<Device> own_host;
  Device& host = device.backend().kind() == "cpu" ? device : own_host.emplace(DeviceChoice::cpu);
  const Random random{seed};
  const auto merged = [&](WeightedPoints sample, int centers) {
    return merged_down(host, std::move(sample), centers, random.fork(0), *rows.world);
  };
  const int count = static_cast<int>(rows_for_seeds(rows.count, k));
  if (count == rows.count) return merged(uniform_sample(rows, count, 0), k);
  const Points coarse = merged(uniform_sample(rows, largest_ward_cell, random.bits(1)),
                               std::min(k, most_coarse_centers));
  return merged(
      sample_by_distance(rows, squared_distances(device, rows, coarse), count, random.fork(2)), k);
}

}  // namespace parsimony
