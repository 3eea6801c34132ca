// Rows that are read a block at a time, so that they need not fit in any memory.
#pragma once

#include "engine/clustering/points.h"
#include "engine/distributed/communicator.h"

namespace parsimony {

// Every process sees all the rows' numbers, and reads the blocks of its own share.
struct RowSource {
  int count, dim;
  int block;  // the most rows that are read at once
  // Consecutive rows on the device, until the next call.
  std::function<const float*(int first, int count)> read;
  // Any rows, whose numbers ascend.
  std::function<Points(std::span<const int>)> select;
  Communicator* world = &Communicator::solo();

  // Of rows that are on the device already.
  static RowSource on(Device& device, int count, int dim, const float* x);
  // The most rows that an operation takes.
  static int largest_block(int dim) { return std::max((1 << 28) / dim, 1); }

  Communicator::Share share() const { return world->share(count); }
  int rows_at_once() const { return std::min(block, share().count); }
  // Calls visit(the block's place in this process's share, its rows, their values).
  void for_each_block(const std::function<void(int at, int rows, const float* x)>& visit) const;
  // A number for every row, from each process's numbers for its share.
  template <class T>
  std::vector<T> gather(std::vector<T> mine) const {
    if (world->size() == 1) return mine;
    std::vector<double> all(count);
    std::ranges::copy(mine, all.begin() + share().first);
    world->sum(all);
    return {all.begin(), all.end()};
  }
};

// Every row's squared distance from its centre or, without labels, from the nearest one.
std::vector<double> squared_distances(Device& device, const RowSource& rows, const Points& centers,
                                      const Labels& labels = {});

}  // namespace parsimony
