#include "workflows/runs/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "datasets/files/input.h"
#include "engine/files/atomic_file.h"
#include "workflows/runs/migration.h"
#include "workflows/settings/recipes.h"

namespace parsimony {
namespace fs = std::filesystem;

int open_for_writing(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
  return descriptor;
}

std::vector<fs::path> RunFolder::own_files() const {
  std::vector files = {config(),
                       metrics(),
                       summary(),
                       checkpoint(),
                       best(),
                       earlier_best(),
                       events(),
                       report(),
                       plan(),
                       nmi(),
                       learnt(),
                       concepts(false),
                       concepts(true),
                       class_centers(false),
                       class_centers(true)};
  if (exists(defects())) files.insert(files.end(), {defects(), backbone(), good_scores()});
  if (exists(config()) && read_bytes(config()).find("\nspread = true") != std::string::npos)
    files.push_back(predictions());
  return files;
}

bool RunFolder::holds_run() const {
  return exists(config()) || exists(checkpoint()) || exists(summary()) || exists(metrics()) ||
         exists(defects());
}

Settings RunFolder::settings() const { return apply_recipe("cifarnet", read_config()).settings; }

Assignments RunFolder::read_config() const {
  if (exists(defects()))
    throw Error(
        "{} is a run of parsimony-defects, for which there are predict, explain and evaluate",
        path.string());
  if (!exists(config()))
    throw Error("{} is not a run folder: it has no config.toml", path.string());
  return with_missing_settings(parsimony::read_config(config()));
}

void RunFolder::refuse_foreign_files() const {
  // A run's config may have been edited since, and its log cut by a crash.
  const bool started = exists(path / ".lock") || exists(checkpoint());
  const auto check = [&](const fs::path& file, std::initializer_list<const char*> marks) {
    if (!exists(symlink_status(file))) return;
    const std::string start =
        is_regular_file(file) ? naming(file, [&] { return read_start(file, 1 << 14); }) : "";
    if (std::ranges::any_of(
            marks, [&](const char* mark) { return start.find(mark) == std::string::npos; }))
      throw Error(
          "{} was not written by a run, and would be replaced; move it, or use another --out",
          file.string());
  };
  if (!exists(checkpoint())) check(config(), {"# Data\ndata = ", "\n# Output\n"});
  if (!started || !exists(config())) check(metrics(), {"{\"step\":", "\"task_loss\":"});
  check(best(), {"best_score"});
  for (const bool of_best : {false, true}) check(class_centers(of_best), {"class_centers_of"});
  check(learnt(), {"\"sketches\""});
  check(report(), {": Parsimony report</title>"});
  check(summary(), {"\"method\""});
  check(nmi(), {"\"fitted_on\""});
}

void RunFolder::check_writable() const {
  fs::path nearest = absolute(path);
  while (access(nearest.c_str(), F_OK) != 0) nearest = nearest.parent_path();
  if (!is_directory(nearest))
    throw Error("cannot write to --out {}: {} is not a folder", path.string(), nearest.string());
  if (access(nearest.c_str(), W_OK | X_OK) != 0)
    throw Error("cannot write to --out {}: {}", path.string(), std::strerror(errno));
}

std::vector<Json> RunFolder::read_metrics() const {
  std::vector<Json> lines;
  std::istringstream text(exists(metrics()) ? read_bytes(metrics()) : "");
  for (std::string line; std::getline(text, line);) {
    Json json = Json::parse(line, nullptr, false);
    if (json.is_object() && json["step"].is_number_integer()) lines.push_back(std::move(json));
  }
  return lines;
}

std::optional<Json> RunFolder::summary_after(std::int64_t steps) const {
  if (!exists(summary())) return std::nullopt;
  Json json = read_json(summary());
  if (json["steps"] != steps) return std::nullopt;
  return {std::move(json)};
}

RunLock::RunLock(const RunFolder& folder) {
  std::error_code error;
  create_directories(folder.path, error);
  if (error) throw Error("cannot write to --out {}: {}", folder.path.string(), error.message());
  descriptor_ = open_for_writing(folder.path / ".lock");
  // Some cluster file systems have no locks. That is no reason to refuse the run.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw Error("{} is in use: another process is writing this run", folder.path.string());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path)) {
    if (entry.path().filename().string().starts_with(AtomicFile::partial_prefix))
      remove(entry.path(), error);
  }
}

RunLock::~RunLock() { close(descriptor_); }

}  // namespace parsimony
