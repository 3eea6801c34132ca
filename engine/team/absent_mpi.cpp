// Stands in for MPI in a build without it.
#include "engine/error.h"
#include "engine/team.h"

namespace parsimony {

std::unique_ptr<Team> join_team() {
  if (launched_processes() > 1)
    throw Error(
        "several processes were started, and this build has no MPI; install Open MPI and build "
        "again");
  return std::make_unique<Team>();
}

}  // namespace parsimony
