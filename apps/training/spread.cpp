#include "apps/training/spread.h"

#include "apps/data/frozen_features.h"
#include "apps/similarity/few_labels.h"
#include "engine/training/evaluate.h"

namespace parsimony {

std::vector<int> guess_labels(const Model& model, const Preprocessing& preprocessing,
                              const Data& data, const Settings& settings, bool silent) {
  if (data.unlabeled.count() == 0) return {};
  const Images all = with_guesses(data, data.unlabeled.labels);
  const FrozenFeatures features(
      model, model.network().layers()[model.network().feature_layer()].node, preprocessing,
      {.silent = silent, .threads = static_cast<int>(settings.threads)});
  const Labels labels = spread_labels(model.device(), directions_of(features.of(all)), all.labels);
  if (!silent)
    note("spread: {} labels to {} more images", data.train.count(), data.unlabeled.count());
  return {labels.begin() + data.train.count(), labels.end()};
}

Images with_guesses(const Data& data, const std::vector<int>& guesses) {
  if (std::ssize(guesses) != data.unlabeled.count())
    throw Error("the run has guessed the classes of {} images, and {} have no label",
                guesses.size(), data.unlabeled.count());
  Images all = data.train;
  all.append(data.unlabeled);
  std::ranges::copy(guesses, all.labels.begin() + data.train.count());
  return all;
}

std::string predictions_of(const Model& model, const ImageSet& set, const Data& data,
                           const Settings& settings) {
  const Evaluation result = evaluate(model, set, {.batch = static_cast<int>(settings.batch)});
  std::string table = csv_line({"path", "label", "confidence", "source"});
  for (int i = 0; i < set.count(); ++i) {
    const bool given = i < data.train.count();
    const std::vector<ImageFile>& files = given ? data.train.files : data.unlabeled.files;
    const std::string path = files.empty() ? fmt::format("#{}", i)
                                           : files[given ? i : i - data.train.count()]
                                                 .path.lexically_proximate(settings.data)
                                                 .string();
    table += csv_line(
        {csv_path(path), data.classes[given ? set.labels()[i] : result.predictions[i]],
         given ? 1 : std::round(1e4 * result.confidences[i]) / 1e4, given ? "given" : "predicted"});
  }
  return table;
}

}  // namespace parsimony
