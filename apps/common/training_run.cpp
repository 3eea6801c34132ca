#include "apps/common/training_run.h"

#include "apps/common/config.h"
#include "apps/common/data_identity.h"
#include "apps/common/init_file.h"
#include "apps/common/printing.h"
#include "apps/common/run_checks.h"
#include "apps/common/saved_run.h"
#include "apps/common/training_loop.h"
#include "apps/inspect/report.h"
#include "datasets/input.h"
#include "engine/atomic_file.h"
#include "engine/checkpoint.h"
#include "engine/evaluate.h"

namespace parsimony {
namespace {

std::optional<RunRecord> saved_record(const RunFolder& folder, const RunRequest& request) {
  if (!request.resume || !exists(folder.checkpoint())) return std::nullopt;
  return RunRecord::load(read_safetensors(folder.checkpoint()));
}

class TrainingRun {
 public:
  TrainingRun(Settings settings, const RunRequest& request, Device& device, Team& team)
      : settings_(std::move(settings)),
        folder_{settings_.out},
        device_(device),
        team_(team),
        saved_(saved_record(folder_, request)),
        data_(checked_data()),
        network_(make_network(settings_, data_.image(), static_cast<int>(data_.classes.size()),
                              mean_image(data_.image(), data_.train.pixels))),
        options_(training_options(settings_, network_)),
        memory_(memory_needed(network_, options_, data_, team, device)) {}

  void print_plan(bool json) const { print_dry_run(network_, options_, memory_.device, json); }
  const MemoryNeed& memory() const { return memory_; }

  void introduce() const {
    note_device(device_, team_);
    note("data:   {}, {} training{} and {} test images of {} x {}, {} classes", data_.format,
         data_.train.count(),
         data_.validation.count() > 0 ? fmt::format(", {} validation", data_.validation.count())
                                      : "",
         data_.test.count(), data_.train.width, data_.train.height, data_.classes.size());
    if (data_.format == "class folders")
      note("        classes: {}", list_of({data_.classes.begin(), data_.classes.end()}, 12));
    for (const std::string& line : data_.notes) note("        {}", line);
    note("model:  {}, {} parameters, {}", network_.name(), network_.parameter_count(),
         method_name(settings_));
  }

  // Everything that can be refused is refused before the folder is touched.
  Json train(const RunRequest& request) {
    const bool resuming = saved_.has_value();
    std::optional<InitFile> init;
    if (!resuming && !settings_.init.empty()) init.emplace(settings_.init);
    const RunRecord record = resuming ? *saved_ : new_record(init);

    Model model(device_, network_);
    const ImageSet train = on_device(device_, data_.train, record.preprocessing),
                   test = on_device(device_, data_.test, record.preprocessing);
    const auto validation = optional_set(data_.validation, record),
               unlabeled = optional_set(data_.unlabeled, record);
    Trainer trainer(model, train, options_, unlabeled ? &*unlabeled : nullptr, team_);
    resuming ? resume(trainer) : model.initialize(options_.seed);
    if (init) init->load(trainer, data_.classes, !team_.leads());
    init.reset();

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
    try {
      write_atomically(folder_.report(), report_html(SavedRun(folder_, device_), data_));
    } catch (const std::exception& error) {
      note(
          "warning: the run is complete, but its report failed ({}); `parsimony-inspect report` "
          "tries again",
          error.what());
    }
  }

 private:
  std::optional<ImageSet> optional_set(const Images& images, const RunRecord& record) const {
    if (images.count() == 0) return std::nullopt;
    return on_device(device_, images, record.preprocessing);
  }

  Data checked_data() {
    Data data = read_data(settings_, device_, saved_ && saved_->as_version_1, !team_.leads());
    const auto refuse = [&](const std::string& change) {
      if (!change.empty())
        throw Error("cannot resume {}: this is other data than it was trained on: {}",
                    folder_.path.string(), change);
    };
    if (saved_) refuse(change_in_set(*saved_, folder_, data));
    data = select_data(std::move(data), settings_, device_);
    if (saved_) refuse(change_in_selection(*saved_, data));
    if (saved_) saved_->identify(data);
    return data;
  }

  RunRecord new_record(std::optional<InitFile>& init) const {
    const Preprocessing usual = make_preprocessing(settings_, data_);
    return init ? RunRecord::of(data_, init->preprocessing(usual, network_), &init->file())
                : RunRecord::of(data_, usual, nullptr);
  }

  void resume(Trainer& trainer) const {
    restore_checkpoint(trainer, read_safetensors(folder_.checkpoint()));
    if (trainer.steps_done() > settings_.steps)
      throw Error("cannot resume {}: it is at step {}, past --steps {}", folder_.path.string(),
                  trainer.steps_done(), settings_.steps);
    if (team_.leads()) note("resuming at step {}", trainer.steps_done());
  }

  void claim_folder(const RunRequest& request, const Trainer& trainer) {
    lock_.emplace(folder_);
    // Another process may have come and gone while the data was loading.
    check_folder(folder_, settings_, request.resume);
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
    if (data_.name() != data_.format) summary["dataset_name"] = data_.name();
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
  std::optional<RunRecord> saved_;  // of the run being resumed
  Data data_;
  Network network_;
  TrainingOptions options_;
  MemoryNeed memory_;
  std::optional<RunLock> lock_;
};

}  // namespace

void run_training(const Settings& settings, const RunRequest& request, Team& team) {
  const RunFolder folder{settings.out};
  if (team.leads() && !request.dry_run) check_folder(folder, settings, request.resume);
  Device device = open_device(settings, team);
  check_devices(device, team);
  TrainingRun run(settings, request, device, team);
  if (team.leads()) run.introduce();
  if (team.leads() && request.dry_run) run.print_plan(request.json);
  check_memory(run.memory(), device);
  if (request.dry_run) return;

  const Json summary = run.train(request);
  if (!team.leads()) return;
  print_summary(summary, request.json);  // first, since nothing that the report does may lose it
  device.trim();
  run.report();
  if (!request.json) print_location(folder);
}

}  // namespace parsimony
