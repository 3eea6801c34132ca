// Stands in for NCCL in a build without it.
#include "engine/distributed/gpu_links.h"
#include "engine/error.h"

namespace parsimony {

std::unique_ptr<GpuLinks> link_gpus(Communicator&, Device&) {
  throw Error("training on several GPUs needs NCCL; install it, or set NCCL_ROOT, and build again");
}

}  // namespace parsimony
