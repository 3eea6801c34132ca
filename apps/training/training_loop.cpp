#include "apps/training/training_loop.h"

#include <atomic>
#include <csignal>

#include "apps/runs/run_folder.h"
#include "apps/terminal/progress.h"
#include "engine/training/checkpoint.h"
#include "engine/training/evaluate.h"

namespace parsimony {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<int> stop_listeners = 0;

void handle_stop_signals(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
}

Json line_of(const Metrics& metrics, const Settings& settings, Task task) {
  Json line = {{"step", metrics.step}, {"loss", metrics.loss}, {"task_loss", metrics.task_loss}};
  if (task == Task::classify) line["accuracy"] = metrics.accuracy;
  if (settings.decov > 0) line["decov"] = metrics.decov;
  line["learning_rate"] = metrics.learning_rate;
  for (const Metrics::OfLayer& layer : metrics.layers)
    line["layers"][layer.name] = {{"penalty", layer.penalty},
                                  {"clusters_in_use", layer.clusters_in_use}};
  for (const auto& [regularizer, layer, loss] : metrics.terms)
    line["regularizers"][regularizer][layer] = loss;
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
Index steps_at_once(const Trainer& trainer, const Loop& loop) {
  const Settings& settings = loop.settings;
  const Index done = trainer.steps_done();
  Index count = std::min<Index>(trainer.model().device().backend().kind() == "cuda" ? 50 : 1,
                                settings.steps - done);
  for (const Index every : {settings.log_every, settings.checkpoint_every, loop.evaluate_every}) {
    if (every > 0) count = std::min(count, every - done % every);
  }
  return count;
}

// A later checkpoint wins a tie, since it has been trained for longer.
bool is_no_worse(const Json& score, const Json& best) {
  if (best.is_null()) return true;
  return score.contains("validation_error")
             ? score["validation_error"] <= best.at("validation_error")
             : score["validation_accuracy"] >= best.at("validation_accuracy");
}

}  // namespace

StopSignals::StopSignals() {
  if (stop_listeners++ == 0) handle_stop_signals([](int) { stop_requested = true; });
}

StopSignals::~StopSignals() {
  if (--stop_listeners == 0) handle_stop_signals(SIG_DFL);
}

bool StopSignals::requested() { return stop_requested; }

Json best_score(const RunFolder& folder) {
  return exists(folder.best()) ? Json::parse(read_safetensors(folder.best()).text("best_score"))
                               : Json();
}

Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Communicator& world) {
  // The training batch's size, so that the tensors are the ones that are already allocated.
  const Evaluation result = evaluate(model, images, {.batch = world.share(batch).count}, world);
  if (model.network().task() == Task::reconstruct) return {{split + "_error", result.error}};
  return {{split + "_accuracy", result.accuracy}};
}

LoopTimes run_steps(Trainer& trainer, const Loop& loop) {
  const Settings& settings = loop.settings;
  const RunFolder folder{settings.out};
  Communicator& world = trainer.world();
  const Task task = trainer.model().network().task();
  const auto log =
      world.leads() ? std::make_unique<MetricsLog>(folder, trainer.steps_done()) : nullptr;
  ProgressBar bar("training", trainer.steps_done(), !world.leads());
  std::string status, held_out_status;

  const auto is_due = [&](Index every) { return every > 0 && trainer.steps_done() % every == 0; };
  const auto save = [&](const std::filesystem::path& path, const Json& score) {
    if (!log) return;
    TensorFile checkpoint = make_checkpoint(trainer);
    loop.record.store(checkpoint);
    if (!score.is_null()) checkpoint.metadata["best_score"] = to_text(score);
    log->sync();
    write_safetensors(path, checkpoint);
  };
  Json best = log ? best_score(folder) : Json();
  const auto write_metrics = [&](bool scored) {
    const Metrics metrics = trainer.take_metrics();
    const std::string split = loop.is_validation ? "validation" : "test";
    Json score = scored ? score_of(split, trainer.model(), loop.held_out,
                                   static_cast<int>(settings.batch), world)
                        : Json::object();
    if (!log) return;
    Json line = line_of(metrics, settings, task);
    line.update(score);
    log->append(line);
    if (scored)
      held_out_status =
          fmt::format("  {} {:.{}f}{}", split, score.front().get<double>(),
                      task == Task::classify ? 1 : 3, task == Task::classify ? "%" : "");
    status = status_of(metrics, task) + (scored || bar.visible() ? held_out_status : "");
    if (!bar.visible() && !loop.progress)
      note("step {}/{}  {}  {}", metrics.step, settings.steps, status,
           bar.time_left(metrics.step, settings.steps));
    score["step"] = metrics.step;
    if (scored && loop.is_validation && is_no_worse(score, best)) save(folder.best(), best = score);
  };

  const StopSignals signals;
  std::vector<double> step_ms;
  double seconds = 0;
  while (trainer.steps_done() < settings.steps) {
    if (world.any(StopSignals::requested())) {
      save(folder.checkpoint(), {});
      world.any(false);  // the first process to fail ends them all, so wait for the checkpoint
      throw Error("stopped by a signal at step {} and saved; add --resume to continue",
                  trainer.steps_done());
    }
    const Index count = steps_at_once(trainer, loop);
    const double spent = trainer.model().device().backend().time([&] {
      for (Index i = 0; i < count; ++i) trainer.step();
    });
    seconds += spent;
    step_ms.push_back(1000 * spent / count);

    const bool last = trainer.steps_done() == settings.steps;
    const bool scored =
        is_due(loop.evaluate_every) || (last && loop.evaluate_every > 0 && loop.is_validation);
    if (last || scored || is_due(settings.log_every)) write_metrics(scored);
    if (!last && is_due(settings.checkpoint_every)) save(folder.checkpoint(), {});
    if (loop.progress) loop.progress(trainer.steps_done(), settings.steps);
    bar.show(trainer.steps_done(), settings.steps, status);
  }
  save(folder.checkpoint(), {});
  return {median(step_ms), seconds};
}

}  // namespace parsimony
