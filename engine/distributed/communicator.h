// The processes that train one model together. This class is the communicator of one; see
// join_processes.
#pragma once

#include "engine/device.h"

namespace parsimony {

class Communicator {
 public:
  // A process's part of a batch or a data set.
  struct Share {
    int first, count;
  };

  virtual ~Communicator() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  // The rank among the processes on this machine, and how many they are.
  virtual int local_rank() const { return 0; }
  virtual int local_size() const { return 1; }

  // Collectives on device memory. Every process gets the same bits.
  virtual void sum(Device&, float* /*values*/, Index /*count*/) {}
  virtual void broadcast(Device&, float* /*values*/, Index /*count*/, int /*root*/) {}
  // On host memory.
  virtual void sum(std::span<double> /*values*/) {}
  // Ends every process, if there are others.
  virtual void abort(int /*status*/) {}

  bool leads() const { return rank() == 0; }
  bool any(bool flag) {
    double count = flag ? 1 : 0;
    sum({&count, 1});
    return count > 0;
  }
  Share share(int total, int of_rank) const {
    const auto start = [&](int r) { return static_cast<int>(Index{total} * r / size()); };
    return {start(of_rank), start(of_rank + 1) - start(of_rank)};
  }
  Share share(int total) const { return share(total, rank()); }

  static Communicator& solo() {
    static Communicator world;
    return world;
  }
};

// How many processes mpirun or srun says that it started.
int launched_processes();

// The processes that mpirun or srun started. A plain process gets the communicator of one and never
// starts MPI.
std::unique_ptr<Communicator> join_processes();

}  // namespace parsimony
