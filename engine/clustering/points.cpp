#include "engine/clustering/points.h"

#include <algorithm>
#include <numeric>

namespace parsimony {

DeviceInput::DeviceInput(Device& device, std::span<const float> values) : host_(values.data()) {
  if (device.backend().kind() == "cuda") copy_ = Buffer<float>(device, values);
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

Points rectified(Points points) {
  for (float& value : points.values) value = std::max(value, 0.0F);
  return points;
}

Points unit_length(Points points) {
  for (int i = 0; i < points.count(); ++i) {
    const float length = std::sqrt(dot(points[i], points[i]));
    for (float& value : points[i]) value = length > 0 ? value / length : 0;
  }
  return points;
}

Points normalize(Points features) {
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

std::vector<float> medians_of(const Points& points, int most) {
  std::vector<float> medians(points.dim), column(std::min(most, points.count()));
  const Index count = std::ssize(column), apart = points.count() / count;
  for (int d = 0; d < points.dim; ++d) {
    for (Index i = 0; i < count; ++i) column[i] = points[i * apart][d];
    std::ranges::nth_element(column, column.begin() + count / 2);
    medians[d] = column[count / 2];
  }
  return medians;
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
  const DeviceInput all_of_b(device, b.values);
  const Buffer<float> result(device, Index{most} * columns);
  for (int first = 0; first < a.count(); first += most) {
    const int count = std::min(most, a.count() - first);
    const DeviceInput block(device, a.rows(first, count));
    device.run(Matmul{.rows = count,
                      .columns = columns,
                      .depth = a.dim,
                      .a = block.data(),
                      .b = all_of_b.data(),
                      .b_transposed = true,
                      .c = result.data()});
    const std::vector<float> products = result.download(0, Index{count} * columns);
    for (int i = 0; i < count; ++i)
      visit(first + i, std::span(products).subspan(Index{i} * columns, columns));
  }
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

}  // namespace parsimony
