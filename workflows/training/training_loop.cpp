#include "workflows/training/training_loop.h"

#include "datasets/files/median.h"
#include "engine/training/checkpoint.h"
#include "engine/training/evaluate.h"
#include "workflows/runs/metrics_log.h"
#include "workflows/runs/scores.h"
#include "workflows/training/best_checkpoint.h"

namespace parsimony {
namespace {

Json line_of(const Metrics& metrics, const Loop& loop, Task task) {
  Json line = {{"step", metrics.step}, {"loss", metrics.loss}, {"task_loss", metrics.task_loss}};
  if (task == Task::classify && !loop.has_guesses) line["accuracy"] = metrics.accuracy;
  if (loop.settings.regularizers.decov > 0) line["decov"] = metrics.decov;
  line["learning_rate"] = metrics.learning_rate;
  for (const Metrics::OfLayer& layer : metrics.layers)
    line["layers"][layer.name] = {{"penalty", layer.penalty},
                                  {"clusters_in_use", layer.clusters_in_use}};
  for (const auto& [regularizer, layer, loss] : metrics.terms)
    line["regularizers"][regularizer][layer] = loss;
  return line;
}

std::string status_of(const Metrics& metrics, const Loop& loop, Task task) {
  if (loop.has_guesses) return fmt::format("loss {:.4f}", metrics.loss);
  if (task == Task::reconstruct)
    return fmt::format("loss {:.4f}  error {:.3f}", metrics.loss, 2 * metrics.task_loss);
  return fmt::format("loss {:.4f}  accuracy {:.1f}%", metrics.loss, metrics.accuracy);
}

std::string status_of_score(const Json& score, const std::string& split) {
  if (score.contains(split + "_error"))
    return fmt::format("{:.3f}", score.value(split + "_error", 0.0));
  const double plain = score[split + "_accuracy"], balanced = score[split + "_balanced_accuracy"];
  return fmt::format("{:.1f}%", plain) +
         (differ_much(plain, balanced) ? fmt::format(", balanced {:.1f}%", balanced) : "");
}

// The host waits for a GPU only once in a while, and never runs past a step that it must see.
Index steps_at_once(const Trainer& trainer, const Loop& loop) {
  const Settings& settings = loop.settings;
  const Index done = trainer.steps_done();
  Index count = std::min<Index>(trainer.model().device().backend().kind() == "cuda" ? 50 : 1,
                                settings.optimizer.steps - done);
  for (const Index every :
       {settings.output.log_every, settings.output.checkpoint_every, loop.evaluate_every}) {
    if (every > 0) count = std::min(count, every - done % every);
  }
  return count;
}

class StepRunner {
 public:
  StepRunner(Trainer& trainer, const Loop& loop)
      : trainer_(trainer),
        loop_(loop),
        settings_(loop.settings),
        folder_{settings_.output.folder},
        world_(trainer.world()),
        task_(trainer.model().network().task()) {
    if (!world_.leads()) return;
    log_.emplace(folder_, trainer.steps_done());
    best_.emplace(folder_, trainer.steps_done(), settings_.data.balance);
  }

  LoopTimes run() {
    Stage stage("training", true);
    const Index steps = settings_.optimizer.steps;
    const auto goes_on = [&] {
      return stage.goes_on(trainer_.steps_done(), steps, status_, std::exchange(log_line_, {}));
    };
    try {
      for (; trainer_.steps_done() < steps; advance()) {
        if (!world_.any(!goes_on())) continue;
        save_for_all();
        throw Stopped("stopped at step {} and saved; add --resume to continue",
                      trainer_.steps_done());
      }
    } catch (const UnreadableImage& error) {
      save_for_all();
      throw Error("{}. The run is saved at step {}; restore the file, and add --resume",
                  error.what(), trainer_.steps_done());
    }
    goes_on();
    save_checkpoint();
    return {median<double>(step_ms_, NAN), seconds_};
  }

 private:
  bool is_due(Index every) const { return every > 0 && trainer_.steps_done() % every == 0; }

  void advance() {
    const Index count = steps_at_once(trainer_, loop_);
    const double spent = trainer_.model().device().backend().time([&] {
      for (Index i = 0; i < count; ++i) trainer_.step();
    });
    seconds_ += spent;
    step_ms_.push_back(1000 * spent / count);

    const bool last = trainer_.steps_done() == settings_.optimizer.steps;
    const bool scored =
        loop_.held_out &&
        (is_due(loop_.evaluate_every) || (last && loop_.evaluate_every > 0 && loop_.is_validation));
    if (last || scored || is_due(settings_.output.log_every)) write_metrics(scored);
    if (!last && is_due(settings_.output.checkpoint_every)) save_checkpoint();
  }

  void write_metrics(bool scored) {
    trainer_.check_divergence();
    const std::string split = loop_.is_validation ? "validation" : "test";
    Json score = scored ? score_of(split, trainer_.model(), *loop_.held_out,
                                   settings_.optimizer.batch, world_)
                        : Json::object();
    const Metrics metrics = trainer_.take_metrics();
    if (!log_) return;
    Json line = line_of(metrics, loop_, task_);
    line.update(score);
    log_->append(line);
    if (scored) held_out_status_ = "  " + split + " " + status_of_score(score, split);
    const std::string status = status_of(metrics, loop_, task_);
    status_ = status + held_out_status_;
    log_line_ = fmt::format("step {}/{}  {}", metrics.step, settings_.optimizer.steps,
                            scored ? status_ : status);
    score["step"] = metrics.step;
    if (scored && loop_.is_validation)
      best_->consider(score, [&](const auto& path) { save(path, score); });
  }

  void save(const std::filesystem::path& path, const Json& score) const {
    // Without the digest of --init, nothing could show that the two files belong together.
    const bool is_whole = score.is_null() || loop_.record.init_digest.empty();
    TensorFile checkpoint = make_checkpoint(trainer_, is_whole);
    if (!is_whole && checkpoint.metadata.contains("has_frozen"))
      checkpoint.metadata["frozen_in"] = folder_.checkpoint().filename();
    loop_.record.store(checkpoint);
    checkpoint.metadata["fit"] = value_text(find_flag("fit")->get(settings_));
    checkpoint.metadata["bit_depth"] =
        std::to_string(settings_.data.bit_depth > 0 ? settings_.data.bit_depth : 16);
    if (!score.is_null()) checkpoint.metadata["best_score"] = to_text(score);
    log_->sync();
    write_safetensors(path, checkpoint);
  }

  void save_checkpoint() {
    if (!log_) return;
    save(folder_.checkpoint(), {});
    best_->note_checkpoint(trainer_.steps_done());
  }

  void save_for_all() {
    save_checkpoint();
    world_.any(false);  // the first process to fail ends them all, so wait for the checkpoint
  }

  Trainer& trainer_;
  const Loop& loop_;
  const Settings& settings_;
  RunFolder folder_;
  Communicator& world_;
  Task task_;

  std::optional<MetricsLog> log_;  // these two are the leader's
  std::optional<BestCheckpoint> best_;
  std::string status_, held_out_status_, log_line_;
  std::vector<double> step_ms_;
  double seconds_ = 0;
};

}  // namespace

Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Communicator& world, bool with_intervals) {
  // The training batch's size, so that the tensors are the ones that are already allocated.
  const Evaluation result = evaluate(model, images, {.batch = world.share(batch).count}, world);
  if (model.network().task() == Task::reconstruct) return {{split + "_error", result.error}};
  const Json all = accuracies_of(result);
  Json score;
  for (const auto& [key, value] : all.items()) {
    if (with_intervals || value.is_number()) score[fmt::format("{}_{}", split, key)] = value;
  }
  return score;
}

LoopTimes run_steps(Trainer& trainer, const Loop& loop) { return StepRunner(trainer, loop).run(); }

}  // namespace parsimony
