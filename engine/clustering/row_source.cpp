#include "engine/clustering/row_source.h"

#include "kernels/kmeans/sums.h"

namespace parsimony {

RowSource RowSource::on(Device& device, int count, int dim, const float* x) {
  const auto select = [=, &device](std::span<const int> which) {
    Points some = Points::zeros(std::ssize(which), dim);
    for (Index i = 0, end = 0; i < std::ssize(which); i = end) {
      while (end < std::ssize(which) && which[end] - which[i] == end - i) ++end;
      device.backend().copy(some[i].data(), x + Index{which[i]} * dim,
                            some.rows(i, end - i).size_bytes());
    }
    return some;
  };
  return {count, dim, largest_block(dim), [=](int first, int) { return x + Index{first} * dim; },
          select};
}

void RowSource::for_each_block(const std::function<void(int, int, const float*)>& visit) const {
  const auto [first, mine] = share();
  for (int at = 0, rows = 0; at < mine; at += rows) {
    rows = std::min(block, mine - at);
    visit(at, rows, read(first + at, rows));
  }
}

std::vector<double> squared_distances(Device& device, const RowSource& rows, const Points& centers,
                                      const Labels& labels) {
  const DeviceInput all_centers(device, centers.values);
  const Buffer<int> chosen(device, rows.rows_at_once());
  const Buffer<double> of_block(device, rows.rows_at_once());
  std::vector<double> distances(rows.share().count);
  rows.for_each_block([&](int at, int count, const float* x) {
    if (labels.empty()) {
      device.run(
          Assign{{count, rows.dim}, centers.count(), x, all_centers.data(), chosen.data(), true});
    } else {
      chosen.upload(std::span(labels).subspan(rows.share().first + at, count));
    }
    device.run(CenterDistances{count, rows.dim, centers.count(), x, all_centers.data(),
                               chosen.data(), of_block.data()});
    std::ranges::copy(of_block.download(0, count), distances.begin() + at);
  });
  return rows.gather(std::move(distances));
}

}  // namespace parsimony
