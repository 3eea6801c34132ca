// Rows of features on the host, and sums and products of them.
#pragma once

#include <functional>

#include "engine/device.h"

namespace parsimony {

struct Points {
  int dim;
  std::vector<float> values = {};

  static Points zeros(Index count, int dim) { return {dim, std::vector<float>(count * dim)}; }
  int count() const { return static_cast<int>(values.size() / dim); }
  std::span<float> operator[](Index i) { return std::span(values).subspan(i * dim, dim); }
  std::span<const float> operator[](Index i) const {
    return std::span(values).subspan(i * dim, dim);
  }
  std::span<const float> rows(Index first, Index count) const {
    return std::span(values).subspan(first * dim, count * dim);
  }
  Points select(std::span<const int> which) const;
  void add_to(Index i, std::span<const float> row, float weight = 1);
};

// After a ReLU.
Points rectified(Points points);
// A point of length zero stays there.
Points unit_length(Points points);
// Centred on their mean, and then at unit length. Their products are then cosines.
Points normalize(Points features);

// Host values as a kernel's input. A CPU reads them where they are, so they must outlive this.
class DeviceInput {
 public:
  DeviceInput(Device& device, std::span<const float> values);
  const float* data() const { return copy_ ? copy_.data() : host_; }

 private:
  const float* host_;
  Buffer<float> copy_;
};

// Of each column, over at most that many of the points, evenly spaced.
std::vector<float> medians_of(const Points& points, int most);

float dot(std::span<const float> a, std::span<const float> b);
float distance_between(std::span<const float> a, std::span<const float> b);

// Calls visit(i, the products of a[i] with all of b) in order, holding a block of them at a time.
void for_each_product(Device& device, const Points& a, const Points& b,
                      const std::function<void(int i, std::span<const float>)>& visit);

// At most `most` of the numbers below `count`, ascending.
std::vector<int> some_indices(int count, int most, std::uint64_t seed);

// Each point's cluster, from 0.
using Labels = std::vector<int>;
std::vector<std::vector<int>> members_of(const Labels& labels);
Points means_of(const Points& points, const Labels& labels);
// Renumbered from the largest cluster, with none left empty.
Labels largest_first(Labels labels);

}  // namespace parsimony
