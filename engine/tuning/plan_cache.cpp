#include "engine/tuning/plan_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <sstream>

namespace parsimony {

static std::string hashed(const std::string& text) {
  return fmt::format("{:016x}", std::hash<std::string>{}(text));
}

std::filesystem::path usual_plan_cache() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "parsimony"}, std::pair{"HOME", ".cache/parsimony"}}) {
    if (const char* value = std::getenv(variable); value && *value != 0)
      return std::filesystem::path(value) / below;
  }
  return {};
}

// The lock tells other processes that this one is alive, and the byte that the lock has been taken.
PlanCache::Attempt::Attempt(std::filesystem::path note)
    : note_(std::move(note)),
      descriptor_(open(note_.c_str(), O_RDWR | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666)) {
  flock(descriptor_, LOCK_SH | LOCK_NB);
  [[maybe_unused]] const ssize_t written = write(descriptor_, "\n", 1);
}

PlanCache::Attempt::~Attempt() {
  unlink(note_.c_str());
  close(descriptor_);
}

PlanCache::PlanCache(const std::filesystem::path& root, std::string identity)
    : identity_(std::move(identity)) {
  if (root.empty()) return;
  folder_ = root / hashed(identity_ + kernel_build());
  std::error_code ignored;
  create_directories(folder_, ignored);
}

std::filesystem::path PlanCache::file_of(const Offers& offers, const std::string& suffix) const {
  if (folder_.empty()) return {};
  return folder_ / fmt::format("{}-{}.{}", offers.operation, hashed(offers.shape), suffix);
}

std::optional<PlannedKernel> PlanCache::find(const Offers& offers) const {
  const std::filesystem::path file = file_of(offers, "json");
  if (std::error_code not_a_file; file_size(file, not_a_file) > 1 << 20) return std::nullopt;
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  const KernelPlan stored = plan_from_json(text.str()).value_or(KernelPlan{});
  const PlannedKernel* const found = find_in(stored, offers, identity_);
  return found ? std::optional(*found) : std::nullopt;
}

bool PlanCache::store(const Offers& offers, const PlannedKernel& measured) const {
  const std::filesystem::path mine = file_of(offers, std::to_string(std::random_device{}()));
  const bool stored = (std::ofstream(mine) << plan_to_json({measured}) << std::flush).good() &&
                      rename(mine.c_str(), file_of(offers, "json").c_str()) == 0;
  unlink(mine.c_str());
  return stored;
}

PlanCache::Attempt PlanCache::attempt(const Offers& offers, const std::string& candidate) const {
  return Attempt(file_of(offers, candidate + ".running"));
}

bool PlanCache::crashed(const Offers& offers, const std::string& candidate) const {
  const int note =
      open(file_of(offers, candidate + ".running").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (note < 0) return false;
  const bool alive = flock(note, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  struct stat status {};
  fstat(note, &status);
  close(note);
  return !alive && S_ISREG(status.st_mode) && status.st_nlink > 0 && status.st_size > 0;
}

}  // namespace parsimony
