// k-means on the rows of a .npy file: all that parsimony-kmeans does.
//
//   const ClusteredFile result = cluster_rows({.rows = "rows.npy", .out = "clusters", .k = 100});
//
// It writes centers.npy, labels.npy and summary.json. After a kill, the same call goes on.
#pragma once

#include "engine/distributed/communicator.h"
#include "workflows/settings/flags.h"

namespace parsimony {

struct ClusterRowsOptions {
  std::string rows, out;
  int k;
  int iterations = 100;   // it ends sooner if no label changes
  std::string init = {};  // a .npy file of k centres
  std::uint64_t seed = 0;
  std::size_t memory = 0;  // in bytes, for the whole of one process; 0: what the machine has
  DeviceSettings device = {};
};

struct ClusteredFile {
  double inertia;  // the sum of the rows' squared distances from their centres
  int iterations, empty_clusters;
  double seconds;  // without the first reading of the rows, and the writing of the results
};

ClusteredFile cluster_rows(const ClusterRowsOptions& options, const Monitor& monitor = {},
                           Communicator& world = Communicator::solo());

}  // namespace parsimony
