#include "apps/common/training_run.h"

#include <fmt/ranges.h>

#include "apps/common/config.h"
#include "apps/common/printing.h"
#include "apps/common/saved_run.h"
#include "apps/common/training_loop.h"
#include "apps/inspect/report.h"
#include "engine/atomic_file.h"
#include "engine/checkpoint.h"
#include "engine/evaluate.h"

namespace parsimony {
namespace {

// Paths may differ, because files move. The data's fingerprint covers what they point to.
void check_same_experiment(const RunFolder& folder, const Settings& settings) {
  const Settings saved = resolve_settings(settings.model, read_config(folder.config()));
  for (const Setting& setting : all_settings()) {
    if (!setting.defines_experiment() || setting.is_path() || setting.name == "steps" ||
        setting.get(saved) == setting.get(settings))
      continue;
    throw Error("cannot resume {}: it has --{} {}, not {}; use another --out for a new run",
                folder.path.string(), setting.name, to_text(setting.get(saved)),
                to_text(setting.get(settings)));
  }
}

void check_folder(const RunFolder& folder, const Settings& settings, const RunRequest& request) {
  folder.check_writable();
  if (!folder.holds_run()) return;
  if (!request.resume)
    throw Error("{} already holds a run; add --resume to continue it, or use another --out",
                folder.path.string());
  if (exists(folder.checkpoint())) return check_same_experiment(folder, settings);
  if (exists(folder.summary()))
    throw Error("cannot resume {}: it holds results but no checkpoint; use another --out",
                folder.path.string());
}

void check_same_device(const Device& device, Team& team) {
  const bool on_gpu = device.backend().kind() == "cuda";
  if (team.any(on_gpu) && team.any(!on_gpu))
    throw Error("only some processes have a GPU; start one per GPU, or give --device cpu");
}

class TrainingRun {
 public:
  TrainingRun(Settings settings, Device& device, Team& team)
      : settings_(std::move(settings)),
        folder_{settings_.out},
        device_(device),
        team_(team),
        data_(select_data(read_data(settings_, device, !team.leads()), settings_, device)),
        network_(make_network(settings_, data_.image(), static_cast<int>(data_.classes.size()),
                              mean_image(data_.image(), data_.train.pixels))),
        options_(training_options(settings_, network_)),
        memory_(memory_needed(network_, options_, data_, team, device)) {}

  void print_plan(bool json) const { print_dry_run(network_, options_, memory_, json); }

  void check_memory() const {
    if (const std::size_t limit = device_.backend().available_bytes(); memory_ > limit) {
      throw Error(
          "this run needs {:.0f} MB of memory, and the limit here is {:.0f} MB; try a smaller "
          "--batch, --clusters or --image-size",
          memory_ / 1e6, limit / 1e6);
    }
  }

  void introduce() const {
    note("device: {}{}", device_.backend().description(),
         team_.size() > 1 ? fmt::format(", in each of {} processes", team_.size()) : "");
    note("data:   {}, {} training and {} test images of {} x {}, {} classes", data_.format,
         data_.train.count(), data_.test.count(), data_.train.width, data_.train.height,
         data_.classes.size());
    note("model:  {}, {} parameters, {}", network_.name(), network_.parameter_count(),
         method_name(settings_));
  }

  // Everything that can be refused is refused before the folder is touched.
  Json train(const RunRequest& request) {
    const bool resuming = request.resume && exists(folder_.checkpoint());
    std::optional<TensorFile> start;
    if (resuming || !settings_.init.empty())
      start =
          read_safetensors(resuming ? folder_.checkpoint() : std::filesystem::path(settings_.init));
    const RunRecord record =
        resuming
            ? resumed_record(*start)
            : RunRecord::of(data_, make_preprocessing(settings_, data_, start ? &*start : nullptr),
                            start ? &*start : nullptr);

    Model model(device_, network_);
    const ImageSet train = on_device(device_, data_.train, record.preprocessing),
                   test = on_device(device_, data_.test, record.preprocessing);
    const auto validation = optional_set(data_.validation, record),
               unlabeled = optional_set(data_.unlabeled, record);
    Trainer trainer(model, train, options_, unlabeled ? &*unlabeled : nullptr, team_);
    resuming ? resume(trainer, *start) : begin(trainer, start ? &*start : nullptr);
    start.reset();

    team_.any(false);  // no process may still be reading the folder when the leader writes it
    if (team_.leads()) claim_folder(request, trainer);
    const std::optional<Json> finished = resuming && trainer.steps_done() == settings_.steps
                                             ? folder_.summary_after(settings_.steps)
                                             : std::nullopt;
    if (team_.any(finished.has_value())) return finished.value_or(Json{});

    const LoopTimes times =
        run_steps(trainer, settings_, record, validation ? "validation" : "test",
                  validation ? *validation : test);
    Json summary = describe_run(times);
    add_score(summary, "train", model, train);
    if (validation) add_score(summary, "validation", model, *validation);
    add_score(summary, "test", model, test);
    if (team_.leads()) {
      std::filesystem::remove(folder_.nmi());
      std::filesystem::remove(folder_.report());
      write_atomically(folder_.summary(), to_text(summary, 2) + '\n');
    }
    return summary;
  }

  void report() const {
    if (!settings_.report || exists(folder_.report())) return;
    note("writing the report");
    write_atomically(folder_.report(), report_html(SavedRun(folder_, device_), data_));
  }

 private:
  std::optional<ImageSet> optional_set(const Images& images, const RunRecord& record) const {
    if (images.count() == 0) return std::nullopt;
    return on_device(device_, images, record.preprocessing);
  }

  RunRecord resumed_record(const TensorFile& checkpoint) const {
    RunRecord record = RunRecord::load(checkpoint);
    if (record.fingerprint != data_.fingerprint())
      throw Error("cannot resume {}: it was trained on other data than this --data gives",
                  folder_.path.string());
    return record;
  }

  void resume(Trainer& trainer, const TensorFile& checkpoint) const {
    restore_checkpoint(trainer, checkpoint);
    if (trainer.steps_done() > settings_.steps)
      throw Error("cannot resume {}: it is at step {}, past --steps {}", folder_.path.string(),
                  trainer.steps_done(), settings_.steps);
    if (team_.leads()) note("resuming at step {}", trainer.steps_done());
  }

  void begin(Trainer& trainer, const TensorFile* init) const {
    trainer.model().initialize(options_.seed);
    if (!init) return;
    const InitReport report = initialize_from(trainer, *init);
    if (!team_.leads()) return;
    note("loaded: {}", fmt::join(report.loaded, ", "));
    for (const std::string& entry : report.skipped) note("skipped: {}", entry);
  }

  void claim_folder(const RunRequest& request, const Trainer& trainer) {
    lock_.emplace(folder_);
    // Another process may have come and gone while the data was loading.
    check_folder(folder_, settings_, request);
    if (exists(folder_.checkpoint()) && read_safetensors(folder_.checkpoint()).text("step") !=
                                            std::to_string(trainer.steps_done())) {
      throw Error("{} was changed by another process just now; run this command again",
                  folder_.path.string());
    }
    write_atomically(folder_.config(), to_toml(settings_));
  }

  Json describe_run(const LoopTimes& times) const {
    Json summary = {{"model", network_.name()},
                    {"method", method_name(settings_)},
                    {"dataset", data_.format},
                    {"seed", settings_.seed},
                    {"steps", settings_.steps},
                    {"device", device_.backend().kind()},
                    {"hardware", device_.backend().description()},
                    {"processes", team_.size()},
                    {"step_ms", times.median_step_ms},
                    {"seconds", times.seconds}};
    if (data_.unlabeled.count() > 0) summary["unlabeled_count"] = data_.unlabeled.count();
    return summary;
  }

  void add_score(Json& summary, const std::string& split, const Model& model,
                 const ImageSet& images) const {
    summary[split + "_count"] = images.count();
    summary.update(score_of(split, model, images, options_.batch, team_));
  }

  Settings settings_;
  RunFolder folder_;
  Device& device_;
  Team& team_;
  Data data_;
  Network network_;
  TrainingOptions options_;
  std::size_t memory_;
  std::optional<RunLock> lock_;
};

}  // namespace

void run_training(const Settings& settings, const RunRequest& request, Team& team) {
  const RunFolder folder{settings.out};
  if (team.leads() && !request.dry_run) check_folder(folder, settings, request);
  Device device = open_device(settings, team);
  check_same_device(device, team);
  TrainingRun run(settings, device, team);
  if (team.leads()) run.introduce();
  if (team.leads() && request.dry_run) run.print_plan(request.json);
  run.check_memory();
  if (request.dry_run) return;

  const Json summary = run.train(request);
  if (!team.leads()) return;
  device.trim();
  run.report();
  print_summary(summary, folder, request.json);
}

}  // namespace parsimony
