#include "workflows/predict.h"

#include <numeric>

#include "datasets/files/input.h"
#include "engine/clustering/neighbours.h"
#include "models/fitted/held_out.h"
#include "workflows/data/advice.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"
#include "workflows/runs/concepts.h"
#include "workflows/sorting/sort_into.h"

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

// Above which an image is unknown. There is none for a run without class centres.
std::optional<float> unknown_above(const SavedRun& run, const RunOptions& options, double rate) {
  check_flag_rate(rate, "--rate");
  const std::optional<Calibration>& calibration = run.calibration();
  if (!calibration) {
    note(
        "this run has no class centres, so it cannot say 'none of these'; `parsimony-inspect "
        "calibrate {}{}` adds them",
        options.folder, options.best ? " --best" : "");
    return std::nullopt;
  }
  note_least_rate(std::max(calibration->of_folds.size(), calibration->of_validation.size()), rate);
  return calibration->threshold(rate);
}

std::vector<float> novelty_of(const SavedRun& run, Points features) {
  return run.calibration()
             ? run.calibration()->centers.novelty_of(run.device(), std::move(features))
             : std::vector<float>();
}

std::vector<Prediction::Class> top_classes(const SavedRun& run, std::span<const float> logits,
                                           int count) {
  const std::vector<std::string>& classes = run.record().classes;
  logits = logits.first(classes.size());
  const auto odds = [&, top = double{std::ranges::max(logits)}](float logit) {
    return std::exp(run.logit_scale() * (logit - top));
  };
  const double total = std::transform_reduce(logits.begin(), logits.end(), 0.0, std::plus{}, odds);
  std::vector<Prediction::Class> top;
  for (const int label : top_k(logits, count))
    top.push_back({classes[label], label, odds(logits[label]) / total});
  return top;
}

// A line for each image, so that it is a table of labels too.
std::string predictions_table(const PredictResult& result, std::size_t top) {
  top = std::min(top, result.predictions[0].top.size());
  std::vector<Json> cells = {"path", "class", "probability"};
  for (std::size_t rank = 2; rank <= top; ++rank)
    cells.insert(cells.end(),
                 {Json(fmt::format("class_{}", rank)), Json(fmt::format("probability_{}", rank))});
  if (!result.novelties.empty()) cells.insert(cells.end(), {Json("novelty"), Json("unknown")});
  std::string table = csv_line(cells);
  for (std::size_t row = 0; row < result.predictions.size(); ++row) {
    const Prediction& one = result.predictions[row];
    cells.assign(1, csv_path(one.image));
    for (std::size_t i = 0; i < top; ++i)
      cells.insert(cells.end(), {Json(one.top[i].name), Json(one.top[i].probability)});
    if (!result.novelties.empty())
      cells.insert(cells.end(),
                   {Json(result.novelties[row].score), Json(result.novelties[row].unknown)});
    table += csv_line(cells);
  }
  return csv_file(std::move(table));
}

// Gives the images the run's numbers for their classes. Those of other classes are returned apart.
Images take_other_classes(const SavedRun& run, Labelled& read, std::vector<std::string>& names) {
  const std::vector<std::string>& known = run.record().classes;
  std::vector<std::size_t> places(read.classes.size());
  std::ranges::transform(read.classes, places.begin(),
                         [&](const std::string& name) { return find_name(known, name); });
  Partition parts;
  for (int i = 0; i < read.images.count(); ++i) {
    int& label = read.images.labels[i];
    const bool is_known = places[label] < known.size();
    if (!is_known && std::ranges::count(names, read.classes[label]) == 0)
      names.push_back(read.classes[label]);
    (is_known ? parts.kept : parts.held_out).push_back(i);
    label = is_known ? static_cast<int>(places[label]) : -1;
  }
  Images others = read.images.select(parts.held_out);
  if (others.count() > 0) read.images = read.images.select(parts.kept);
  return others;
}

// Scores the images and, in the same pass, adds their novelty to that list.
Evaluation score_images(const SavedRun& run, Inference inference, const Images& images,
                        std::vector<float>* novelty) {
  inference.stage = "scoring";
  if (novelty && run.calibration()) {
    inference = run.with_features(std::move(inference), [&](Points features) {
      std::ranges::copy(novelty_of(run, std::move(features)), std::back_inserter(*novelty));
    });
  }
  return evaluate(run.model(), run.on_device(images), inference);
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
  const Sorting sorting{options.sort_into, options.paths};
  if (!options.sort_into.empty()) sorting.check();
  const std::optional<float> threshold = unknown_above(run, options.run, options.rate);

  std::vector<ImageFile> classified;
  Switches switches(run, options.run.best, options.without);
  PredictResult result;
  const std::size_t at_once = std::size_t{8} * run.inference(static_cast<int>(files.size())).batch;
  result.unreadable =
      decode_in_turn({run.like_input(), open.reading(), at_once}, files, [&](const Images& images) {
        auto [features, logits] = run.outputs_of(images, switches.inference(images.count()));
        const std::vector<float> novelty = novelty_of(run, std::move(features));
        for (int i = 0; i < images.count(); ++i) {
          result.predictions.push_back(
              {path_of(images, i), top_classes(run, logits[i], options.top > 0 ? options.top : 5)});
          if (threshold) result.novelties.push_back({novelty[i], novelty[i] > *threshold});
          const bool is_unknown = threshold && result.novelties.back().unknown;
          classified.push_back({.path = images.files[i].path,
                                .label = is_unknown ? -1 : result.predictions.back().top[0].label,
                                .hash = images.files[i].hash});
        }
      });
  if (!options.out.empty() && !result.predictions.empty())
    write_predictions(options.out, predictions_table(result, std::max(options.top, 1)));
  if (!options.sort_into.empty()) sorting.copy(classified, run.record().classes);
  return result;
}

EvaluateResult evaluate_run(const EvaluateOptions& options, const Monitor& monitor) {
  const OpenRun open(options.run, monitor);
  const SavedRun& run = open.run;
  const ImageSource& source = options.images;
  const bool classifies = run.network().task() == Task::classify;
  Switches switches(run, options.run.best, options.without);
  Labelled read = read_any_images(open, source, Split::test, classifies);
  Images& images = read.images;
  const bool is_split = read.is_split, is_published = read.is_published;
  const std::vector<std::string>& known = run.record().classes;
  UnknownScore unknown;
  Images others = classifies && !(source.data.empty() && source.labels.empty())
                      ? take_other_classes(run, read, unknown.other_classes)
                      : Images();
  const std::optional<float> threshold =
      classifies ? unknown_above(run, options.run, options.rate) : std::nullopt;
  if (others.count() > 0 && !threshold)
    throw Error("{}: the run has no class '{}'; it has {}",
                source.labels.empty() ? source.data : source.labels[0], unknown.other_classes[0],
                list_of({known.begin(), known.end()}, 12));
  const auto score = [&](const Images& some, std::vector<float>* novelty = nullptr) {
    return some.count() == 0 ? Evaluation{}
                             : score_images(run, switches.inference(some.count()), some, novelty);
  };
  EvaluateResult result{run.network().task(), {}};
  const int listed_others = others.count();
  if (source.split != Split::train || !is_split || !is_own_data(run, source)) {
    const Learning learnt = run.learning(source.moved());
    others = others.select(learnt.labelled.cover(others).kept);
    const Partition by_label = learnt.labelled.cover(images);
    const Images unlabelled = images.select(by_label.kept);
    const Partition by_sight = learnt.unlabelled.cover(unlabelled);
    const Images fresh = unlabelled.select(by_sight.kept);
    // As when the run's own folder has moved or grown.
    const bool wants_learnt = source.split == Split::train && !by_label.held_out.empty() &&
                              (!is_split || by_label.kept.empty());
    if (run.settings().data.spread && !by_sight.held_out.empty() && !wants_learnt)
      result.guessed = score(unlabelled.select(by_sight.held_out));
    const int learnt_count = images.count() - fresh.count();
    if (wants_learnt) {
      images = images.select(by_label.held_out);
    } else if (is_published && source.split.value_or(Split::test) == Split::test) {
      result.copies = learnt_count;
      if (learnt_count > 0 && fresh.count() > 0) result.without_copies = score(fresh);
    } else if (fresh.count() > 0 || result.guessed || others.count() > 0) {
      result.is_of_guessed = fresh.count() == 0 && result.guessed;
      result.left_out = images.count() - (result.is_of_guessed ? unlabelled : fresh).count();
      images = result.is_of_guessed ? unlabelled : fresh;
    } else {
      throw Error(
          "there is nothing to score: it left out all {}. Give other images, or --split train for "
          "the score on its training images",
          as_learnt(learnt_count + listed_others));
    }
  }
  result.left_out += listed_others - others.count();
  std::vector<float> of_known, of_others;
  result.score = score(images, &of_known);
  if (threshold) {
    score(others, &of_others);
    const float limit = threshold.value_or(0);
    const auto count_unknown = [&](const std::vector<float>& all) {
      return static_cast<int>(std::ranges::count_if(all, [=](float one) { return one > limit; }));
    };
    unknown.flagged = count_unknown(of_known);
    unknown.others = others.count();
    unknown.caught = count_unknown(of_others);
    if (!of_known.empty() && !of_others.empty()) unknown.auroc = auroc(of_known, of_others);
    result.unknown = unknown;
  }
  if (result.copies == 0) result.without_copies = result.score;
  if (!classifies) return result;
  for (const ClassScore& of : class_scores(images.labels, result.score.predictions))
    result.classes.emplace_back(known[of.label], of);
  return result;
}

}  // namespace parsimony
