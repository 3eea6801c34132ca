// Stands in for NCCL in a build without it.
#include "engine/error.h"
#include "engine/team/gpu_links.h"

namespace parsimony {

std::unique_ptr<GpuLinks> link_gpus(Team&, Device&) {
  throw Error("training on several GPUs needs NCCL; install it, or set NCCL_ROOT, and build again");
}

}  // namespace parsimony
