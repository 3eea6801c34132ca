#include "engine/tuning/plan_cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <sstream>

#include "engine/files/hash.h"

namespace parsimony {

static std::string hashed(const std::string& text) {
  return fmt::format("{:016x}", stable_hash(text));
}

PlanCache::PlanCache(const std::filesystem::path& root, std::string identity)
    : identity_(std::move(identity)) {
  if (root.empty()) return;
  folder_ = root / hashed(identity_ + kernel_build());
  std::error_code ignored;
  create_directories(folder_, ignored);
}

std::filesystem::path PlanCache::file_of(const CandidateList& choices,
                                         const std::string& suffix) const {
  if (folder_.empty()) return {};
  return folder_ / fmt::format("{}-{}.{}", choices.operation, hashed(choices.shape), suffix);
}

std::optional<PlannedKernel> PlanCache::find(const CandidateList& choices) const {
  const std::filesystem::path file = file_of(choices, "json");
  if (std::error_code not_a_file; file_size(file, not_a_file) > 1 << 20) return std::nullopt;
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  const KernelPlan stored = plan_from_json(text.str()).value_or(KernelPlan{});
  const PlannedKernel* const found = find_in(stored, choices, identity_);
  return found ? std::optional(*found) : std::nullopt;
}

bool PlanCache::store(const CandidateList& choices, const PlannedKernel& measured) const {
  const std::filesystem::path mine = file_of(choices, std::to_string(std::random_device{}()));
  const bool stored = (std::ofstream(mine) << plan_to_json({measured}) << std::flush).good() &&
                      rename(mine.c_str(), file_of(choices, "json").c_str()) == 0;
  unlink(mine.c_str());
  return stored;
}

}  // namespace parsimony
