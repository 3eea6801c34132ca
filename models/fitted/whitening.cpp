#include "models/fitted/whitening.h"

#include <cmath>

#include "engine/error.h"

namespace parsimony {

Points products_of(Device& device, const Points& a, const Points& b) {
  Points all = Points::zeros(a.count(), b.count());
  for_each_product(device, a, b,
                   [&](int i, std::span<const float> products) { all.add_to(i, products); });
  return all;
}

Points transposed(const Points& matrix) {
  Points turned = Points::zeros(matrix.dim, matrix.count());
  for (int i = 0; i < matrix.count(); ++i) {
    for (int j = 0; j < matrix.dim; ++j) turned[j][i] = matrix[i][j];
  }
  return turned;
}

// By Cholesky's method, a row of L and then the same row of its inverse.
Points inverse_root(const Points& matrix) {
  const Index n = matrix.dim;
  std::vector<double> lower(n * n);
  Points inverse = Points::zeros(n, matrix.dim);
  for (Index i = 0; i < n; ++i) {
    double* const row = &lower[i * n];
    for (Index j = 0; j <= i; ++j) {
      const double* const above = &lower[j * n];
      double known = 0;
#pragma omp simd reduction(+ : known)
      for (Index k = 0; k < j; ++k) known += row[k] * above[k];
      row[j] = j < i ? (matrix[i][j] - known) / above[j] : std::sqrt(matrix[i][i] - known);
    }
    if (!(row[i] > 0)) throw Error("the features are too extreme to be compared");
    inverse[i][i] = static_cast<float>(1 / row[i]);
    for (Index j = 0; j < i; ++j)
      inverse.add_to(i, inverse[j], static_cast<float>(-row[j] / row[i]));
  }
  return inverse;
}

Points whitening_of(Device& device, const Points& differences, float roundness) {
  const int dim = differences.dim;
  const Points columns = transposed(differences);
  Points covariance = products_of(device, columns, columns);
  float total = 0;
  for (int d = 0; d < dim; ++d) total += covariance[d][d];
  for (float& value : covariance.values)
    value = total > 1e-10F ? (1 - roundness) * static_cast<float>(dim) * (value / total) : 0;
  for (int d = 0; d < dim; ++d) covariance[d][d] += roundness;
  return inverse_root(covariance);
}

Points narrowed(Points points) {
  if (points.dim <= widest_whitened) return points;
  Points narrow = Points::zeros(points.count(), widest_whitened);
  for (int d = 0; d < points.dim; ++d) {
    const float sign = Random{0}.below(d, 2) == 0 ? 1 : -1;
    for (int i = 0; i < points.count(); ++i) narrow[i][d % widest_whitened] += sign * points[i][d];
  }
  return narrow;
}

}  // namespace parsimony
