#include "engine/clustering/principal_axes.h"

namespace parsimony {
namespace {

using Direction = std::vector<double>;

double product_of(const Direction& a, const Direction& b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t d = 0; d < a.size(); ++d) sum += a[d] * b[d];
  return sum;
}

// Gram and Schmidt's method. A little noise keeps the rows independent. So even where nearly all of
// a row cancels, what is left is orthogonal far beyond float32's precision.
std::vector<Direction> orthonormal(const Points& rows) {
  const Points units = unit_length(rows);
  std::vector<Direction> done;
  for (int i = 0; i < units.count(); ++i) {
    Direction axis(units.dim);
    for (int d = 0; d < units.dim; ++d)
      axis[d] = units[i][d] + 1e-5 * (Random{}.uniform(Index{i} * units.dim + d) - 0.5);
    for (double left = 0; left < 0.01;) {
      for (const Direction& earlier : done) {
        const double along = product_of(axis, earlier);
#pragma omp simd
        for (std::size_t d = 0; d < axis.size(); ++d) axis[d] -= along * earlier[d];
      }
      left = std::sqrt(product_of(axis, axis));
      for (double& value : axis) value /= left;
    }
    done.push_back(std::move(axis));
  }
  return done;
}

}  // namespace

// Subspace iteration. The points are taken at unit length, so that no outlier draws the axes.
PrincipalAxes::PrincipalAxes(Device& device, Points sample, int most)
    : origin_(medians_of(sample, 63)) {
  for (int i = 0; i < sample.count(); ++i) sample.add_to(i, origin_, -1);
  sample = unit_length(std::move(sample));
  std::ranges::replace_if(
      sample.values, [](float value) { return !std::isfinite(value); }, 0);

  const int count = sample.count(), dim = sample.dim;
  const DeviceInput points(device, sample.values);
  const Buffer<float> axes(device, sample.select(some_indices(count, most, 0)).values);
  const Buffer<float> parts(device, Index{most} * count);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < std::ssize(axes_); ++i)
      axes.upload(std::vector<float>(axes_[i].begin(), axes_[i].end()), Index{i} * dim);
    device.run(Matmul{.rows = most,
                      .columns = count,
                      .depth = dim,
                      .a = axes.data(),
                      .b = points.data(),
                      .b_transposed = true,
                      .c = parts.data()});
    device.run(Matmul{.rows = most,
                      .columns = dim,
                      .depth = count,
                      .a = parts.data(),
                      .b = points.data(),
                      .c = axes.data()});
    axes_ = orthonormal({dim, axes.download()});
  }
}

// By Hadamard's matrix of 32, on axes that are equally far apart.
std::vector<float> PrincipalAxes::mixed(int width) const {
  std::vector<float> columns(origin_.size() * width);
  std::vector<double> line(width);
  for (std::size_t d = 0; d < origin_.size(); ++d) {
    for (int j = 0; j < width; ++j) line[j] = axes_[j][d] / std::sqrt(multiple);
    for (int apart = width / multiple; apart < width; apart *= 2) {
      for (int first = 0; first < width; first += 2 * apart) {
        for (int j = first; j < first + apart; ++j)
          std::tie(line[j], line[j + apart]) =
              std::pair{line[j] + line[j + apart], line[j] - line[j + apart]};
      }
    }
    std::ranges::copy(line, &columns[d * width]);
  }
  return columns;
}

}  // namespace parsimony
