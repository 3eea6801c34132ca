#include "apps/similarity/points.h"

#include <algorithm>
#include <numeric>

#include "engine/clustering/kmeans.h"

namespace parsimony {

// Calls visit(first, count, those points on the device), for blocks of at most `most`.
static void for_each_block(Device& device, const Points& points, int most,
                           const std::function<void(int, int, const float*)>& visit) {
  const Buffer<float> block(device, Index{most} * points.dim);
  for (int first = 0; first < points.count(); first += most) {
    const int count = std::min(most, points.count() - first);
    block.upload({points[first].data(), static_cast<std::size_t>(count) * points.dim});
    visit(first, count, block.data());
  }
}

Points Points::select(std::span<const int> which) const {
  Points some = zeros(std::ssize(which), dim);
  for (int i = 0; i < some.count(); ++i) std::ranges::copy((*this)[which[i]], some[i].begin());
  return some;
}

void Points::add_to(Index i, std::span<const float> row, float weight) {
  const std::span<float> sum = (*this)[i];
#pragma omp simd
  for (std::size_t d = 0; d < sum.size(); ++d) sum[d] += weight * row[d];
}

Points unit_length(Points points) {
  for (int i = 0; i < points.count(); ++i) {
    const float length = std::sqrt(dot(points[i], points[i]));
    for (float& value : points[i]) value = length > 0 ? value / length : 0;
  }
  return points;
}

Points directions_of(Points features) {
  std::vector<double> sum(features.dim);
  const int count = features.count();
  for (int i = 0; i < count; ++i)
    std::ranges::transform(sum, features[i], sum.begin(), std::plus{});
  std::vector<float> mean(features.dim);
  std::ranges::transform(sum, mean.begin(),
                         [&](double x) { return static_cast<float>(x / count); });
  for (int i = 0; i < count; ++i) features.add_to(i, mean, -1);
  return unit_length(std::move(features));
}

float dot(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t d = 0; d < a.size(); ++d) sum += a[d] * b[d];
  return sum;
}

float distance_between(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t d = 0; d < a.size(); ++d) sum += (a[d] - b[d]) * (a[d] - b[d]);
  return std::sqrt(sum);
}

void for_each_product(Device& device, const Points& a, const Points& b,
                      const std::function<void(int, std::span<const float>)>& visit) {
  device.trim();  // sizes vary from call to call, so cached blocks would only pile up
  const int columns = b.count(), most = std::clamp((1 << 21) / columns, 64, 4096);
  const Buffer<float> all_of_b(device, b.values), result(device, Index{most} * columns);
  for_each_block(device, a, most, [&](int first, int count, const float* block) {
    device.run(Matmul{.rows = count,
                      .columns = columns,
                      .depth = a.dim,
                      .a = block,
                      .b = all_of_b.data(),
                      .b_transposed = true,
                      .c = result.data()});
    const std::vector<float> products = result.download(0, Index{count} * columns);
    for (int i = 0; i < count; ++i)
      visit(first + i, std::span(products).subspan(Index{i} * columns, columns));
  });
}

std::vector<int> some_indices(int count, int most, std::uint64_t seed) {
  std::vector<int> indices(std::min(count, most));
  for (int i = 0; i < std::ssize(indices); ++i)
    indices[i] = static_cast<int>(Random{seed}.permute(i, count));
  std::ranges::sort(indices);
  return indices;
}

std::vector<std::vector<int>> members_of(const Labels& labels) {
  std::vector<std::vector<int>> members(std::ranges::max(labels) + 1);
  for (int i = 0; i < std::ssize(labels); ++i) members[labels[i]].push_back(i);
  return members;
}

Points means_of(const Points& points, const Labels& labels) {
  const std::vector<std::vector<int>> members = members_of(labels);
  Points means = Points::zeros(std::ssize(members), points.dim);
  for (int i = 0; i < points.count(); ++i)
    means.add_to(labels[i], points[i], 1.0F / members[labels[i]].size());
  return means;
}

Labels largest_first(Labels labels) {
  std::vector<std::vector<int>> members = members_of(labels);
  std::ranges::stable_sort(members, std::greater{}, std::ranges::size);
  for (int cluster = 0; cluster < std::ssize(members); ++cluster) {
    for (const int i : members[cluster]) labels[i] = cluster;
  }
  return labels;
}

Labels nearest_centers(Device& device, const Points& points, const Points& centers) {
  constexpr int most = 4096;
  const Buffer<float> all_centers(device, centers.values);
  const Buffer<int> nearest(device, most);
  Labels labels;
  for_each_block(device, points, most, [&](int, int count, const float* block) {
    device.run(
        Assign{{count, points.dim}, centers.count(), block, all_centers.data(), nearest.data()});
    std::ranges::copy(nearest.download(0, count), std::back_inserter(labels));
  });
  return labels;
}

Labels rough_clusters(Device& device, const Points& points, int k, std::uint64_t seed,
                      int iterations) {
  const Points sample = points.select(some_indices(points.count(), std::max(8 * k, 16384), seed));
  const Buffer<float> rows(device, sample.values);
  const KMeans fit = kmeans(device, {sample.count(), sample.dim}, rows.data(), k, seed, iterations);
  return largest_first(nearest_centers(device, points, {points.dim, fit.centers.download()}));
}

}  // namespace parsimony
