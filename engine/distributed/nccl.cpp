#include <nccl.h>

#include <algorithm>

#include "engine/distributed/gpu_links.h"
#include "engine/error.h"

namespace parsimony {
namespace {

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw Error("NCCL: {}", ncclGetErrorString(result));
}

// Only the leader's terms are not zero, so the sum hands its bytes to everyone.
ncclUniqueId leaders_id(Communicator& world) {
  ncclUniqueId id{};
  if (world.leads()) check(ncclGetUniqueId(&id));
  std::vector<double> bytes(std::begin(id.internal), std::end(id.internal));
  world.sum(bytes);
  std::ranges::transform(bytes, id.internal, [](double byte) { return static_cast<char>(byte); });
  return id;
}

class NcclLinks final : public GpuLinks {
 public:
  NcclLinks(Communicator& world, Device& device)
      : stream_(static_cast<cudaStream_t>(device.backend().native_stream())) {
    check(ncclCommInitRank(&communicator_, world.size(), leaders_id(world), world.rank()));
  }
  // Destroying the communicator would wait for collectives that a failed process never joins.
  ~NcclLinks() override { ncclCommAbort(communicator_); }

  void sum(float* values, Index count) override {
    check(ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicator_, stream_));
  }
  void broadcast(float* values, Index count, int root) override {
    check(ncclBroadcast(values, values, count, ncclFloat, root, communicator_, stream_));
  }

 private:
  cudaStream_t stream_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<GpuLinks> link_gpus(Communicator& world, Device& device) {
  return std::make_unique<NcclLinks>(world, device);
}

}  // namespace parsimony
