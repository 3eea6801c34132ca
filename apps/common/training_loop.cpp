#include "apps/common/training_loop.h"

#include <csignal>

#include "apps/common/progress.h"
#include "apps/common/run_folder.h"
#include "engine/checkpoint.h"
#include "engine/evaluate.h"

namespace parsimony {
namespace {

volatile std::sig_atomic_t stop_requested = 0;

class StopSignals {
 public:
  StopSignals() {
    handle([](int) { stop_requested = 1; });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { handle(SIG_DFL); }

 private:
  static void handle(void (*handler)(int)) {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
  }
};

Json to_json(const Metrics& metrics, const Settings& settings, Task task) {
  Json line = {{"step", metrics.step}, {"loss", metrics.loss}, {"task_loss", metrics.task_loss}};
  if (task == Task::classify) line["accuracy"] = metrics.accuracy;
  if (settings.decov > 0) line["decov"] = metrics.decov;
  line["learning_rate"] = metrics.learning_rate;
  for (const Metrics::OfLayer& layer : metrics.layers)
    line["layers"][layer.name] = {{"penalty", layer.penalty},
                                  {"clusters_in_use", layer.clusters_in_use}};
  return line;
}

std::string status_of(const Metrics& metrics, Task task) {
  if (task == Task::reconstruct)
    return fmt::format("loss {:.4f}  error {:.3f}", metrics.loss, 2 * metrics.task_loss);
  return fmt::format("loss {:.4f}  accuracy {:.1f}%", metrics.loss, metrics.accuracy);
}

double median(std::vector<double> values) {
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The host waits for a GPU only once in a while, and never runs past a step that it must see.
Index steps_at_once(const Trainer& trainer, const Settings& settings) {
  const Index done = trainer.steps_done();
  Index count = std::min<Index>(trainer.model().device().backend().kind() == "cuda" ? 50 : 1,
                                settings.steps - done);
  for (const Index every :
       {settings.log_every, settings.checkpoint_every, settings.evaluate_every}) {
    if (every > 0) count = std::min(count, every - done % every);
  }
  return count;
}

}  // namespace

Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Team& team) {
  // The training batch's size, so that the tensors are the ones that are already allocated.
  const Evaluation result = evaluate(model, images, {.batch = team.share(batch).count}, team);
  if (model.network().task() == Task::reconstruct) return {{split + "_error", result.error}};
  return {{split + "_accuracy", result.accuracy}};
}

LoopTimes run_steps(Trainer& trainer, const Settings& settings, const RunRecord& record,
                    const std::string& held_out_name, const ImageSet& held_out) {
  const RunFolder folder{settings.out};
  Team& team = trainer.team();
  const Task task = trainer.model().network().task();
  const auto log =
      team.leads() ? std::make_unique<MetricsLog>(folder, trainer.steps_done()) : nullptr;
  ProgressBar bar("training", trainer.steps_done(), !team.leads());
  std::string status;

  const auto is_due = [&](Index every) { return every > 0 && trainer.steps_done() % every == 0; };
  const auto write_metrics = [&] {
    const Metrics metrics = trainer.take_metrics();
    Json line = to_json(metrics, settings, task);
    if (is_due(settings.evaluate_every))
      line.update(score_of(held_out_name, trainer.model(), held_out,
                           static_cast<int>(settings.batch), team));
    if (!log) return;
    log->append(line);
    status = status_of(metrics, task);
    if (!bar.visible())
      note("step {}/{}  {}  {}", metrics.step, settings.steps, status,
           bar.time_left(metrics.step, settings.steps));
  };
  const auto save = [&] {
    if (!log) return;
    TensorFile checkpoint = make_checkpoint(trainer);
    record.store(checkpoint);
    log->sync();
    write_safetensors(folder.checkpoint(), checkpoint);
  };

  const StopSignals signals;
  std::vector<double> step_ms;
  double seconds = 0;
  while (trainer.steps_done() < settings.steps) {
    if (team.any(stop_requested != 0)) {
      save();
      team.any(false);  // the first process to fail ends them all, so wait for the checkpoint
      throw Error("stopped by a signal at step {} and saved; add --resume to continue",
                  trainer.steps_done());
    }
    const Index count = steps_at_once(trainer, settings);
    const double spent = trainer.model().device().backend().time([&] {
      for (Index i = 0; i < count; ++i) trainer.step();
    });
    seconds += spent;
    step_ms.push_back(1000 * spent / count);

    const bool last = trainer.steps_done() == settings.steps;
    if (last || is_due(settings.log_every) || is_due(settings.evaluate_every)) write_metrics();
    if (!last && is_due(settings.checkpoint_every)) save();
    bar.show(trainer.steps_done(), settings.steps, status);
  }
  save();
  return {median(step_ms), seconds};
}

}  // namespace parsimony
