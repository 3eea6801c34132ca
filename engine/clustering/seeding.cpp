#include "engine/clustering/seeding.h"

#include <algorithm>

#include "engine/error.h"

namespace parsimony {
namespace {

int rank_with_best(const SeedCandidate& mine, Communicator& world) {
  std::vector<double> all(2 * world.size());
  all[2 * world.rank()] = mine.weighted;
  all[2 * world.rank() + 1] = mine.uniform;
  world.sum(all);
  const auto candidate = [&](int rank) {
    return SeedCandidate{all[2 * rank], all[2 * rank + 1], rank};
  };
  int best = 0;
  for (int rank = 1; rank < world.size(); ++rank) {
    if (candidate(rank).beats(candidate(best))) best = rank;
  }
  return best;
}

}  // namespace

void seed_centers(Device& device, const LocalRows& local, const std::vector<bool>& replace,
                  Random random, float* centers, Communicator& world) {
  const Rows& rows = local.rows;
  const SeedCenters seeding{rows, local.x, replace, random, centers};
  if (world.size() == 1 && local.first == 0) return device.run(seeding);
  const Buffer<float> distances(device, rows.count);
  seeding.in_order(
      [&](int k, bool first) {
        device.run(NearestDistance{rows, local.x, seeding.center(k), first, distances.data()});
      },
      [&](int k, bool weighted) {
        SeedCandidate winner;
        device.run(DrawRow{rows.count, local.first, weighted ? distances.data() : nullptr,
                           random.fork(k), &winner});
        const int owner = rank_with_best(winner, world);
        if (owner == world.rank())
          device.run(CopyRow{rows, local.x, winner.row - local.first, seeding.center(k)});
        world.broadcast(device, seeding.center(k), rows.dim, owner);
      });
}

std::vector<float> kmeans_plus_plus(Device& device, const Rows& rows, const float* x, int k,
                                    std::uint64_t seed) {
  if (k < 1 || k > rows.count)
    throw Error("k-means cannot make {} clusters from {} rows", k, rows.count);
  const Buffer<float> centers(device, Index{k} * rows.dim);
  seed_centers(device, {rows, x}, std::vector<bool>(k, true), Random{seed}, centers.data());
  return centers.download();
}

}  // namespace parsimony
