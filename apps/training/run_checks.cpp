#include "apps/training/run_checks.h"

#include "kernels/host_memory.h"

namespace parsimony {
namespace {

// Paths may differ, because files move. The data's identity covers what they point to.
void check_same_experiment(const RunFolder& folder, const Settings& settings) {
  const Settings saved = folder.settings();
  for (const Setting& setting : all_settings()) {
    if (!setting.defines_experiment() || setting.is_path() || setting.name == "steps" ||
        setting.name == "epochs" || setting.get(saved) == setting.get(settings))
      continue;
    throw Error("cannot resume {}: it has --{} {}, not {}; use another --out for a new run",
                folder.path.string(), setting.name, to_text(setting.get(saved)),
                to_text(setting.get(settings)));
  }
}

}  // namespace

void check_folder(const RunFolder& folder, const Settings& settings, bool resume) {
  folder.check_writable();
  folder.refuse_foreign_files();
  if (!folder.holds_run()) return;
  if (!resume)
    throw Error("{} already holds a run; add --resume to continue it, or use another --out",
                folder.path.string());
  if (exists(folder.checkpoint())) return check_same_experiment(folder, settings);
  if (exists(folder.summary()))
    throw Error("cannot resume {}: it holds results but no checkpoint; use another --out",
                folder.path.string());
}

void check_devices(const Device& device, Communicator& world) {
  const bool on_gpu = device.backend().kind() == "cuda";
  if (world.any(on_gpu) && world.any(!on_gpu))
    throw Error("only some processes have a GPU; start one per GPU, or give --device cpu");
  if (!on_gpu || world.size() == 1) return;
  std::vector<double> gpus(world.size());
  gpus[world.rank()] = device.backend().gpu_identity();
  world.sum(gpus);
  for (int rank = 0; rank < world.size(); ++rank) {
    if (const auto first = std::ranges::find(gpus, gpus[rank]) - gpus.begin(); first < rank)
      throw Error(
          "processes {} and {} would share one GPU; start no more processes on a machine "
          "than it has GPUs, or give --device cpu",
          first, rank);
  }
}

void check_memory(const MemoryNeed& need, const Device& device) {
  const auto check = [](std::size_t bytes, std::size_t room, const char* where) {
    if (bytes <= room) return;
    throw Error(
        "this run needs {:.0f} MB of {}memory, and the limit here leaves "
        "{:.0f} MB; try a smaller --batch, --clusters or --image-size",
        bytes / 1e6, where, room / 1e6);
  };
  const bool on_gpu = device.backend().kind() == "cuda";
  if (on_gpu) check(need.device, device.backend().available_bytes(), "GPU ");
  check(need.host + (on_gpu ? 0 : need.device), host_memory_left(), "");
}

}  // namespace parsimony
