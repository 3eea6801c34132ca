// The folder that a k-means writes: its results, and until then its progress.
#pragma once

#include <optional>

#include "datasets/files/row_file.h"
#include "engine/clustering/kmeans.h"
#include "workflows/runs/run_folder.h"

namespace parsimony {

struct KMeansProgress {
  int iterations = 0;
  double seconds = 0;
  std::vector<float> centers = {};
};

class KMeansFolder {
 public:
  // It refuses a folder where a result would replace an input, or a file that is not a k-means'.
  KMeansFolder(const std::filesystem::path& path, const std::vector<std::string>& inputs);

  // `job` names all that decides the centres. Another job's progress is refused, not replaced.
  KMeansProgress read_progress(const std::string& job) const;
  void save_progress(const std::string& job, const KMeansProgress& progress) const;
  // The centres are turned back into the units and the precision of `rows`.
  void finish(const KMeans& result, const RowFile& rows, Json summary) const;

 private:
  std::filesystem::path centers_, labels_, summary_, progress_;
  std::optional<RunLock> lock_;
};

}  // namespace parsimony
