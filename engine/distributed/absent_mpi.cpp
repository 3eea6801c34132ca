// Stands in for MPI in a build without it.
#include "engine/distributed/communicator.h"
#include "engine/error.h"

namespace parsimony {

std::unique_ptr<Communicator> join_processes() {
  if (launched_processes() > 1)
    throw Error(
        "several processes were started, and this build has no MPI; install Open MPI and build "
        "again");
  return std::make_unique<Communicator>();
}

}  // namespace parsimony
