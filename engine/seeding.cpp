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
  const Buffer<float> distances(device, rows.count);
  std::vector<Index> unmeasured;
  for (Index k = 0; k < std::ssize(replace); ++k) {
    if (!replace[k]) unmeasured.push_back(k);
  }
  bool measured = false;
  for (Index k = 0; k < std::ssize(replace); ++k) {
    if (!replace[k]) continue;
    for (const Index known : std::exchange(unmeasured, {k})) {
      device.run(NearestDistance{rows, local.x, centers + known * rows.dim,
                                 !std::exchange(measured, true), distances.data()});
    }
    Ticket winner;
    device.run(DrawRow{rows.count, local.first, measured ? distances.data() : nullptr,
                       random.fork(k), &winner});
    const int owner = rank_with_best(winner, team);
    float* center = centers + k * rows.dim;
    if (owner == team.rank()) device.run(CopyRow{rows, local.x, winner.row - local.first, center});
    team.broadcast(device, center, rows.dim, owner);
  }
}

}  // namespace parsimony
