#include "engine/clustering/cluster_sums.h"

#include <bit>
#include <cfloat>
#include <numeric>

#include "engine/error.h"

namespace parsimony {

Limbs limbs_for(Device& device, const RowSource& rows) {
  Communicator& world = *rows.world;
  std::vector<double> largest(world.size()), least(world.size());
  least[world.rank()] = INT32_MAX;
  const Buffer<int> bits(device, 2);
  rows.for_each_block([&](int, int count, const float* x) {
    device.run(MagnitudeRange{Index{count} * rows.dim, x, bits.data()});
    const std::vector<int> found = bits.download();
    largest[world.rank()] = std::max<double>(largest[world.rank()], found[0]);
    least[world.rank()] = std::min<double>(least[world.rank()], found[1]);
  });
  world.sum(largest);
  world.sum(least);
  const auto value_of = [](double bits) { return std::bit_cast<float>(static_cast<int>(bits)); };
  const float high = std::max(value_of(std::ranges::max(largest)), FLT_MIN);
  if (!std::isfinite(high)) throw Error("k-means needs finite numbers, and a row holds {}", high);

  const int top = std::ilogb(high) + 1;
  const int last_bit =
      std::ilogb(std::fmin(value_of(std::ranges::min(least)), high)) + 1 - FLT_MANT_DIG;
  const int limb_bits = DBL_MANT_DIG - 2 - std::bit_width(static_cast<unsigned>(rows.count));
  return {ceil_div(top - last_bit, limb_bits), top, limb_bits};
}

ClusterSums::ClusterSums(Device& device, const RowSource& rows, int k, Limbs limbs)
    : device_(device),
      world_(*rows.world),
      k_(k),
      dim_(rows.dim),
      limbs_(limbs),
      counts_(k),
      starts_(device, k + 1),
      moves_(device, Index{2} * rows.rows_at_once()),
      sums_(Buffer<double>::zeros(device, Index{k} * limbs.count * rows.dim)) {}

// A counting sort puts each cluster's moves together.
void ClusterSums::move(const float* x, std::span<const int> from, std::span<const int> to) {
  const int count = static_cast<int>(to.size());
  std::vector<int> moved, starts(k_ + 1);
  for (int i = 0; i < count; ++i) {
    if (from[i] == to[i]) continue;
    moved.push_back(i);
    ++starts[to[i]], ++counts_[to[i]];
    if (from[i] != unlabelled) ++starts[from[i]], --counts_[from[i]];
  }
  if (moved.empty()) return;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> moves(starts.back());
  for (const int i : moved) {
    moves[--starts[to[i]]] = i;
    if (from[i] != unlabelled) moves[--starts[from[i]]] = ~i;
  }
  starts_.upload(starts);
  moves_.upload(moves);
  device_.run(MoveRows{count, dim_, k_, limbs_, x, starts_.data(), moves_.data(), sums_.data()});
}

void ClusterSums::write_means(float* centers) const {
  std::vector<double> all_counts(counts_.begin(), counts_.end());
  world_.sum(all_counts);
  const Buffer<int> counts(device_, std::vector<int>(all_counts.begin(), all_counts.end()));
  if (world_.size() == 1)
    return device_.run(MeansOfSums{k_, dim_, limbs_.count, sums_.data(), counts.data(), centers});

  const Index each = Index{limbs_.count} * dim_;
  const int at_once = static_cast<int>(std::clamp<Index>((1 << 18) / each, 1, k_));
  const Buffer<double> totals(device_, at_once * each);
  for (Index first = 0; first < k_; first += at_once) {
    const int some = static_cast<int>(std::min<Index>(at_once, k_ - first));
    std::vector<double> sums = sums_.download(first * each, some * each);
    world_.sum(sums);
    totals.upload(sums);
    device_.run(MeansOfSums{some, dim_, limbs_.count, totals.data(), counts.data() + first,
                            centers + first * dim_});
  }
}

}  // namespace parsimony
