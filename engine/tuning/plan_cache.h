// Measurements that outlive a process: a folder for each device and build, with a file for each
// operation and shape. Any number of processes may share it, and nothing here throws.
#pragma once

#include <filesystem>

#include "engine/tuning/plan.h"
#include "kernels/gate/cache.h"

namespace parsimony {

class PlanCache {
 public:
  // An empty `root` keeps nothing.
  PlanCache(const std::filesystem::path& root, std::string identity);

  const std::filesystem::path& folder() const { return folder_; }
  std::optional<PlannedKernel> find(const CandidateList& choices) const;
  // False if it could not be written.
  bool store(const CandidateList& choices, const PlannedKernel& measured) const;

 private:
  std::filesystem::path file_of(const CandidateList& choices, const std::string& suffix) const;

  std::string identity_;
  std::filesystem::path folder_;
};

}  // namespace parsimony
