#include "engine/distributed/communicator.h"

#include <algorithm>
#include <cstdlib>

namespace parsimony {

int launched_processes() {
  // A batch script has SLURM_NTASKS too, but only srun's own tasks have the step's count.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(name))
      return std::max(1, static_cast<int>(std::strtol(count, nullptr, 10)));
  }
  return 1;
}

}  // namespace parsimony
