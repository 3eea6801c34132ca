// The little linear algebra that the fitted models need.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

// Row i holds the products of a[i] with all of b.
Points products_of(Device& device, const Points& a, const Points& b);
Points transposed(const Points& matrix);

// L^-1, where L is lower triangular and L L^T is the given symmetric, positive definite matrix.
Points inverse_root(const Points& matrix);

// A matrix W for products_of(points, W). It shrinks the directions in which `differences` spread
// most, which are those that should not count. Their covariance is first mixed with a `roundness`
// share of the identity, since a few hundred rows cannot fix all of it.
Points whitening_of(Device& device, const Points& differences, float roundness);

// The same points in at most 768 columns, with about the same angles. Further columns are added to
// those with a random sign, which keeps whitening quick for any network.
Points narrowed(Points points);
inline constexpr int widest_whitened = 768;

}  // namespace parsimony
