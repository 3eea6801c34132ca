// Measurements that outlive a process: a folder for each device and build, with a file for each
// operation and shape. Any number of processes may share it, and nothing here throws.
#pragma once

#include <filesystem>

#include "engine/tuning/plan.h"

namespace parsimony {

// $XDG_CACHE_HOME/parsimony, or ~/.cache/parsimony. Empty if neither variable is set.
std::filesystem::path usual_plan_cache();

class PlanCache {
 public:
  // A note that a candidate is running. One that outlasts its process shows that it crashed.
  class Attempt {
   public:
    explicit Attempt(std::filesystem::path note);
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt();

    void leave_note() { note_.clear(); }

   private:
    std::filesystem::path note_;
    int descriptor_;
  };

  // An empty `root` keeps nothing.
  PlanCache(const std::filesystem::path& root, std::string identity);

  const std::filesystem::path& folder() const { return folder_; }
  std::optional<PlannedKernel> find(const Offers& offers) const;
  // False if it could not be written.
  bool store(const Offers& offers, const PlannedKernel& measured) const;

  Attempt attempt(const Offers& offers, const std::string& candidate) const;
  bool crashed(const Offers& offers, const std::string& candidate) const;

 private:
  std::filesystem::path file_of(const Offers& offers, const std::string& suffix) const;

  std::string identity_;
  std::filesystem::path folder_;
};

}  // namespace parsimony
