#include "workflows/reports/class_sections.h"

#include "engine/clustering/neighbours.h"

#include "models/fitted/doubtful_labels.h"
#include "workflows/figures/html.h"
#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

constexpr int mistakes_shown = 18;

Json accuracy_per_class(const Data& data, const Evaluation& test) {
  constexpr std::size_t most = 200;
  std::vector<ClassScore> scores = class_scores(data.test.labels, test.predictions);
  std::ranges::stable_sort(scores, {}, &ClassScore::accuracy);
  std::vector<std::vector<std::string>> rows = {{"class", "test images", "accuracy"}};
  for (const ClassScore& score : std::span(scores).first(std::min(most, scores.size())))
    rows.push_back({data.classes[score.label], std::to_string(score.count),
                    fmt::format("{:.2f}%", score.accuracy())});
  Json values = html::table(rows);
  values["worst"] = scores.size() > most ? std::to_string(most) : "first";
  return values;
}

Json labelled_image(const Data& data, const Images& images, int i, const std::string& doubt) {
  const std::string& label = data.classes[images.labels[i]];
  const std::filesystem::path path = images.files.empty() ? "" : images.files[i].path;
  return {{"picture", html::image(draw_view(images, i, std::nullopt, 128), label)},
          {"label", label},
          {"doubt", doubt},
          {"file", (path.parent_path().filename() / path.filename()).string()}};
}

Json confident_mistakes(const Data& data, const Evaluation& test) {
  std::vector<float> confidences = test.confidences;
  for (int i = 0; i < data.test.count(); ++i)
    confidences[i] *= test.predictions[i] == data.test.labels[i] ? 0 : 1;
  Json mistakes = Json::array();
  for (const int i : top_k(confidences, mistakes_shown)) {
    if (confidences[i] == 0) break;
    mistakes.push_back(
        labelled_image(data, data.test, i,
                       fmt::format("taken for {} at {:.0f}%", data.classes[test.predictions[i]],
                                   100 * confidences[i])));
  }
  return mistakes;
}

// With too many classes for a table, a cell is only a shade, and the empty ones are left out.
Json confusion_matrix(const Data& data, const Evaluation& test) {
  const int classes = static_cast<int>(data.classes.size());
  const bool shaded = classes > 30;
  std::vector<std::map<int, int>> counts(classes);
  for (int i = 0; i < data.test.count(); ++i) ++counts[data.test.labels[i]][test.predictions[i]];
  Json values = {{"shaded", shaded}, {"side", classes}};
  for (int label = 0; label < classes; ++label) {
    Json& row = values["rows"].emplace_back(Json{{"name", data.classes[label]}, {"y", label}});
    const auto total = std::max<Index>(std::ranges::count(data.test.labels, label), 1);
    for (int other = 0; !shaded && other < classes; ++other) counts[label].try_emplace(other);
    for (const auto& [other, count] : counts[label]) {
      const double shade = std::sqrt(1.0 * count / total);
      row["cells"].push_back({{"x", other},
                              {"taken_for", data.classes[other]},
                              {"count", count > 0 ? Json(count) : Json()},
                              {"shade", fmt::format("{:.2f}", shade)},
                              {"dark", shade > 0.65}});
    }
  }
  return values;
}

// No more than the run has trained on, so that this never takes longer than the training did.
Index affordable_labels(const SavedRun& run) {
  const Index by_memory = (Index{128} << 20) / sizeof(float) /
                          run.network().layers()[run.network().feature_layer()].output.size();
  return std::max<Index>(
      std::min(by_memory, std::max<Index>(run.steps_done() * run.settings().optimizer.batch, 200)),
      2);
}

Json doubtful_training_labels(const SavedRun& run, const Data& data) {
  Images all = data.train;
  all.append(data.validation);
  const Index count = all.count();
  if (count > affordable_labels(run)) all = random_subset(all, affordable_labels(run));
  Json values = {{"count", count},
                 {"drawn", all.count() < count ? Json(all.count()) : Json()},
                 {"with_validation", data.validation.count() > 0}};
  for (const DoubtfulLabel& one :
       doubtful_labels(run, all, std::min(mistakes_shown, ceil_div(all.count(), 4))))
    values["doubts"].push_back(
        labelled_image(data, all, one.image,
                       (one.mistaken ? "taken for " : "near to ") + data.classes[one.rival]));
  return values;
}

}  // namespace

Json class_sections(const SavedRun& run, const Data& data, const Evaluation& test) {
  Json values = {{"to_check", doubtful_training_labels(run, data)}};
  if (test.count == 0) return values;
  const Json mistakes = confident_mistakes(data, test);
  values.update({{"per_class", accuracy_per_class(data, test)},
                 {"mistakes", mistakes},
                 {"any_mistakes", !mistakes.empty()},
                 {"confusion", confusion_matrix(data, test)}});
  return values;
}

}  // namespace parsimony
