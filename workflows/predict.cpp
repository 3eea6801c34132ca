#include "workflows/predict.h"

#include <numeric>

#include "datasets/files/input.h"
#include "engine/clustering/neighbours.h"
#include "workflows/data/advice.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"
#include "workflows/runs/concepts.h"

namespace parsimony {
namespace {

// The run's inference, with --without applied.
class Switches {
 public:
  Switches(const SavedRun& run, bool of_best, const std::vector<int>& without) : run_(run) {
    if (without.empty()) return;
    off_ = concepts_.emplace(run, Concepts::Request{.of_best = of_best}).checked(without);
  }
  Inference inference(int images) {
    return concepts_ ? concepts_->sheet().without(off_, images, ids_) : run_.inference(images);
  }

 private:
  const SavedRun& run_;
  std::optional<Concepts> concepts_;
  std::set<int> off_;
  std::vector<int> ids_;
};

std::vector<Prediction::Class> top_classes(std::span<const float> logits,
                                           const std::vector<std::string>& classes, int count) {
  const auto odds = [top = double{std::ranges::max(logits)}](float logit) {
    return std::exp(logit - top);
  };
  const double total = std::transform_reduce(logits.begin(), logits.end(), 0.0, std::plus{}, odds);
  std::vector<Prediction::Class> top;
  for (const int label : top_k(logits, count))
    top.push_back({classes[label], label, odds(logits[label]) / total});
  return top;
}

// A line for each image, so that it is a table of labels too.
std::string predictions_table(const std::vector<Prediction>& predictions, std::size_t top) {
  top = std::min(top, predictions[0].top.size());
  std::vector<Json> cells = {"path", "class", "probability"};
  for (std::size_t rank = 2; rank <= top; ++rank)
    cells.insert(cells.end(),
                 {Json(fmt::format("class_{}", rank)), Json(fmt::format("probability_{}", rank))});
  std::string table = csv_line(cells);
  for (const Prediction& one : predictions) {
    cells.assign(1, csv_path(one.image));
    for (std::size_t i = 0; i < top; ++i)
      cells.insert(cells.end(), {Json(one.top[i].name), Json(one.top[i].probability)});
    table += csv_line(cells);
  }
  return csv_file(std::move(table));
}

}  // namespace

PredictResult predict(const PredictOptions& options, const Monitor& monitor) {
  const OpenRun open(options.run, monitor);
  const SavedRun& run = open.run;
  if (run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which predicts no classes", options.run.folder);
  if (!options.out.empty())
    check_output({.run = options.run.folder, .heading = "path,class,probability"}, options.out,
                 "csv");
  const std::vector<ImageFile> files = files_to_predict(options.paths);
  const std::vector<std::string>& classes = run.record().classes;

  Switches switches(run, options.run.best, options.without);
  PredictResult result;
  const std::size_t at_once = std::size_t{8} * run.inference(static_cast<int>(files.size())).batch;
  result.unreadable = decode_in_turn(open, files, at_once, [&](const Images& images) {
    const Points logits =
        extract_features(run.model(), run.on_device(images), run.network().last().index,
                         switches.inference(images.count()));
    for (int i = 0; i < images.count(); ++i)
      result.predictions.push_back(
          {path_of(images, i), top_classes(logits[i].first(classes.size()), classes,
                                           options.top > 0 ? options.top : 5)});
  });
  if (options.out.empty() || result.predictions.empty()) return result;
  const std::string table = predictions_table(result.predictions, std::max(options.top, 1));
  // People correct predictions where they stand.
  if (std::filesystem::is_regular_file(options.out) &&
      std::filesystem::file_size(options.out) > 0 && read_bytes(options.out) != table)
    note("the earlier {} is kept as {}", options.out,
         keep_copy_of(options.out).filename().string());
  write_atomically(options.out, table);
  return result;
}

EvaluateResult evaluate_run(const EvaluateOptions& options, const Monitor& monitor) {
  const OpenRun open(options.run, monitor);
  const SavedRun& run = open.run;
  const ImageSource& source = options.images;
  const bool classifies = run.network().task() == Task::classify;
  Switches switches(run, options.run.best, options.without);
  auto [images, classes, is_split, is_published] =
      read_any_images(open, source, Split::test, classifies);
  const std::vector<std::string>& known = run.record().classes;
  std::vector<std::size_t> places(classes.size());
  std::ranges::transform(classes, places.begin(),
                         [&](const std::string& name) { return find_name(known, name); });
  for (int& label : images.labels) {
    if (!classifies || (source.data.empty() && source.labels.empty())) break;
    if (places[label] == known.size())
      throw Error("{}: the run has no class '{}'; it has {}",
                  source.labels.empty() ? source.data : source.labels[0], classes[label],
                  list_of({known.begin(), known.end()}, 12));
    label = static_cast<int>(places[label]);
  }
  const auto score = [&](const Images& some) {
    Inference inference = switches.inference(some.count());
    inference.stage = "scoring";
    return evaluate(run.model(), run.on_device(some), inference);
  };
  EvaluateResult result{run.network().task(), {}};
  if (source.split != Split::train || !is_split || !is_own_data(run, source)) {
    const Learning learnt = run.learning(source.moved());
    const Images unlabelled = images.select(learnt.labelled.cover(images).kept);
    const Partition by_sight = learnt.unlabelled.cover(unlabelled);
    const Images fresh = unlabelled.select(by_sight.kept);
    if (run.settings().data.spread && !by_sight.held_out.empty())
      result.guessed = score(unlabelled.select(by_sight.held_out));
    const int learnt_count = images.count() - fresh.count();
    if (is_published && source.split.value_or(Split::test) == Split::test) {
      result.copies = learnt_count;
      if (learnt_count > 0 && fresh.count() > 0) result.without_copies = score(fresh);
    } else if (fresh.count() > 0 || result.guessed) {
      result.is_of_guessed = fresh.count() == 0;
      result.left_out = images.count() - (result.is_of_guessed ? unlabelled : fresh).count();
      images = result.is_of_guessed ? unlabelled : fresh;
    } else {
      throw Error(
          "there is nothing to score: it left out all {}. Give other images, or --split train for "
          "the score on its training images",
          as_learnt(learnt_count));
    }
  }
  result.score = result.is_of_guessed ? *result.guessed : score(images);
  if (result.copies == 0) result.without_copies = result.score;
  if (!classifies) return result;
  for (const ClassScore& of : class_scores(images.labels, result.score.predictions))
    result.classes.emplace_back(known[of.label], of);
  return result;
}

}  // namespace parsimony
