#include "workflows/training/spread.h"

#include "engine/training/evaluate.h"
#include "models/features/frozen_features.h"
#include "models/fitted/few_labels.h"

namespace parsimony {

std::vector<int> guess_labels(const Model& model, const Preprocessing& preprocessing,
                              const Data& data, const Settings& settings) {
  if (data.unlabeled.count() == 0) return {};
  const Images all = with_guesses(data, data.unlabeled.labels);
  const FrozenFeatures features(model, feature_node(model.network()), preprocessing,
                                {.threads = settings.device.threads});
  const Labels labels = spread_labels(model.device(), normalize(features.of(all)), all.labels);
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
  const Evaluation result = evaluate(model, set, {.batch = settings.optimizer.batch});
  std::string table = csv_line({"path", "label", "confidence", "source"});
  for (int i = 0; i < set.count(); ++i) {
    const bool given = i < data.train.count();
    const std::vector<ImageFile>& files = given ? data.train.files : data.unlabeled.files;
    const std::string path = files.empty() ? fmt::format("#{}", i)
                                           : files[given ? i : i - data.train.count()]
                                                 .path.lexically_proximate(settings.data.folder)
                                                 .string();
    table += csv_line(
        {csv_path(path), data.classes[given ? set.labels()[i] : result.predictions[i]],
         given ? 1 : std::round(1e4 * result.confidences[i]) / 1e4, given ? "given" : "predicted"});
  }
  return csv_file(std::move(table));
}

}  // namespace parsimony
