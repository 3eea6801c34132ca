#include "workflows/training/run_checks.h"

#include "datasets/label_table.h"
#include "kernels/host_memory.h"
#include "workflows/hub/pretrained.h"
#include "workflows/runs/weights_file.h"

namespace parsimony {
namespace {

void refuse_other(const RunFolder& folder, const Flag& flag, const Settings& saved,
                  const Settings& settings) {
  if (flag.get(saved) == flag.get(settings)) return;
  throw Error("cannot resume {}: it has --{} {}, not {}; use another --out for a new run",
              folder.path.string(), flag.name, to_text(flag.get(saved)),
              to_text(flag.get(settings)));
}

// Empty if the run did not record it.
std::string init_digest(const RunFolder& folder) {
  return read_metadata(folder.checkpoint())["init_digest"];
}

// A file that is no longer where it was is taken to have moved.
bool is_same_init(const RunFolder& folder, const std::string& saved, const std::string& now) {
  if (saved == now || saved.empty() || now.empty()) return saved == now;
  std::string digest = init_digest(folder);
  if (digest.empty() && std::filesystem::exists(saved)) digest = digest_of(read_weights(saved));
  return digest.empty() || digest == digest_of(read_weights(now));
}

// Paths may differ, because files move. The data's identity covers what most of them point to.
void check_same_experiment(const RunFolder& folder, const Settings& settings) {
  const Settings saved = folder.settings();
  for (const Flag& flag : all_flags()) {
    const bool may_differ = flag.name == "init"
                                ? is_same_init(folder, saved.model.init, settings.model.init)
                                : !flag.defines_experiment() || flag.placeholder == "PATH" ||
                                      flag.name == "steps" || flag.name == "epochs" ||
                                      (flag.name == "bit-depth" && settings.data.bit_depth == 0);
    if (!may_differ) refuse_other(folder, flag, saved, settings);
  }
}

// Guesses may be learnt from, but a score against them would only say how alike two guessers are.
Settings without_scores_on_guesses(Settings settings) {
  DataSettings& data = settings.data;
  if (!holds_guesses(data.labels, data.encoding)) return settings;
  note(
      "--labels has guesses from names, which no score counts, so no image is held out. "
      "`parsimony-inspect evaluate` scores the run on true labels");
  data.test_share = data.validation = 0;
  settings.output.evaluate_every = 0;
  return settings;
}

}  // namespace

Settings checked(Settings settings, bool is_dry_run, int processes) {
  check_settings(settings, processes);
  if (settings.output.folder.empty() && !is_dry_run)
    throw UsageError("--out is required: give the folder for this run (see --help)");
  ModelSettings& model = settings.model;
  if (model.pretrained && model.init.empty()) model.init = repository_of(model.name);
  if (model.pretrained && model.init.empty() && !is_dry_run)
    throw UsageError(
        "this recipe starts from pretrained weights, and we know of none for {}: give yours with "
        "--init. --no-pretrained starts from nothing",
        model.name);
  return without_scores_on_guesses(with_whole_paths(std::move(settings)));
}

void check_folder(const RunFolder& folder, const Settings& settings, bool resume) {
  folder.check_writable();
  if (exists(folder.defects()))
    throw Error("{} already holds a run, of parsimony-defects; use another --out",
                folder.path.string());
  folder.refuse_foreign_files();
  if (settings.data.spread && exists(folder.predictions()) && !exists(folder.checkpoint()))
    throw Error("{} was not written by a run, and would be replaced; move it, or use another --out",
                folder.predictions().string());
  if (!folder.holds_run()) return;
  if (!resume)
    throw Error("{} already holds a run; add --resume to continue it, or use another --out",
                folder.path.string());
  if (exists(folder.checkpoint())) return check_same_experiment(folder, settings);
  if (exists(folder.summary()))
    throw Error("cannot resume {}: it holds results but no checkpoint; use another --out",
                folder.path.string());
}

void check_same_bits(const RunFolder& folder, const Settings& settings) {
  const Settings saved = folder.settings();
  std::vector<const char*> names = {"precision", "conv", "disable", "tune", "kernels"};
  // Those schedules are shares of the whole run.
  if (settings.optimizer.schedule == ScheduleKind::cosine || settings.optimizer.warm_up > 0 ||
      settings.optimizer.steps < saved.optimizer.steps)
    names.push_back("steps");
  for (const char* name : names) refuse_other(folder, *find_flag(name), saved, settings);
}

void check_same_init(const RunFolder& folder, const std::string& init) {
  if (const std::string digest = init_digest(folder);
      !digest.empty() && std::filesystem::exists(init) && digest != digest_of(read_weights(init)))
    throw Error(
        "cannot resume {}: it began from other weights than --init {} holds now; use another --out "
        "for a new run",
        folder.path.string(), init);
}

void check_batch_norm(const Network& network, const Settings& settings) {
  const int frozen =
      settings.model.freeze.empty()
          ? 0
          : network.layers()[layer_called(network, settings.model.freeze, "--freeze")].node;
  for (const Layer& layer : network.layers()) {
    if (layer.node > frozen && network.nodes()[layer.node].kind == Node::Kind::batch_norm &&
        settings.optimizer.batch * layer.output.h * layer.output.w == 1)
      throw UsageError(
          "with --batch 1, batch norm {} would see one value of each channel; raise --batch or "
          "--image-size",
          layer.name);
  }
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
