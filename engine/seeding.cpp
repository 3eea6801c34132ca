#include "engine/seeding.h"

#include <algorithm>

namespace parsimony {
namespace {

int rank_with_best(const Ticket& mine, Team& team) {
  std::vector<double> all(2 * team.size());
  all[2 * team.rank()] = mine.weighted;
  all[2 * team.rank() + 1] = mine.uniform;
  team.sum(all);
  const auto ticket = [&](int rank) { return Ticket{all[2 * rank], all[2 * rank + 1], rank}; };
  int best = 0;
  for (int rank = 1; rank < team.size(); ++rank) {
    if (ticket(rank).beats(ticket(best))) best = rank;
  }
  return best;
}

}  // namespace

void seed_centers(Device& device, const LocalRows& local, const std::vector<bool>& replace,
                  Random random, float* centers, Team& team) {
  const Rows& rows = local.rows;
  const SeedCenters seeding{rows, local.x, replace, random, centers};
  if (team.size() == 1 && local.first == 0) return device.run(seeding);
  const Buffer<float> distances(device, rows.count);
  seeding.in_order(
      [&](int k, bool first) {
        device.run(NearestDistance{rows, local.x, seeding.center(k), first, distances.data()});
      },
      [&](int k, bool weighted) {
        Ticket winner;
        device.run(DrawRow{rows.count, local.first, weighted ? distances.data() : nullptr,
                           random.fork(k), &winner});
        const int owner = rank_with_best(winner, team);
        if (owner == team.rank())
          device.run(CopyRow{rows, local.x, winner.row - local.first, seeding.center(k)});
        team.broadcast(device, seeding.center(k), rows.dim, owner);
      });
}

}  // namespace parsimony
