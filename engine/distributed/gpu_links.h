// Collectives between the processes' GPUs.
#pragma once

#include "engine/distributed/communicator.h"

namespace parsimony {

// Work is queued on the device's own stream, so it needs no wait before or after.
class GpuLinks {
 public:
  virtual ~GpuLinks() = default;
  virtual void sum(float* values, Index count) = 0;
  virtual void broadcast(float* values, Index count, int root) = 0;
};

// Every process must call this. Throws in a build without NCCL.
std::unique_ptr<GpuLinks> link_gpus(Communicator& world, Device& device);

}  // namespace parsimony
