#include "apps/reports/class_sections.h"

#include <numeric>

#include "apps/figures/html.h"
#include "apps/figures/pictures.h"
#include "apps/reports/doubtful_labels.h"

namespace parsimony {
namespace {

constexpr std::size_t mistakes_shown = 18;

std::string accuracy_per_class(const Data& data, const Evaluation& test) {
  constexpr std::size_t most = 200;
  std::vector<ClassScore> scores = class_scores(data.test.labels, test.predictions);
  std::ranges::stable_sort(scores, {}, &ClassScore::accuracy);
  std::vector<std::vector<std::string>> rows = {{"class", "test images", "accuracy"}};
  for (const ClassScore& score : std::span(scores).first(std::min(most, scores.size())))
    rows.push_back({data.classes[score.label], std::to_string(score.count),
                    fmt::format("{:.2f}%", score.accuracy())});
  return "<h2>Accuracy per class</h2>" +
         html::paragraph(scores.size() > most ? fmt::format("The worst {}.", most)
                                              : "The worst first.") +
         html::table(rows);
}

std::string labelled_image(const Data& data, const Images& images, int i,
                           const std::string& doubt) {
  const std::string& label = data.classes[images.labels[i]];
  const std::filesystem::path path = images.files.empty() ? "" : images.files[i].path;
  return fmt::format("<div>{}<p><b>{}</b>, {}<br>{}</p></div>\n",
                     html::image(draw_view(images, i, std::nullopt, 128), label),
                     html::escape(label), html::escape(doubt),
                     html::escape((path.parent_path().filename() / path.filename()).string()));
}

std::string confident_mistakes(const Data& data, const Evaluation& test) {
  std::vector<int> wrong(data.test.count());
  std::iota(wrong.begin(), wrong.end(), 0);
  std::erase_if(wrong, [&](int i) { return test.predictions[i] == data.test.labels[i]; });
  std::ranges::stable_sort(wrong, std::greater{}, [&](int i) { return test.confidences[i]; });
  wrong.resize(std::min(wrong.size(), mistakes_shown));
  std::string text =
      "<h2>The most confident mistakes</h2>" +
      html::paragraph(wrong.empty() ? "There are none among the test images."
                                    : "Among the test images. A wrong label often shows up here.") +
      R"(<div class="mistakes">)";
  for (const int i : wrong)
    text += labelled_image(data, data.test, i,
                           fmt::format("taken for {} at {:.0f}%", data.classes[test.predictions[i]],
                                       100 * test.confidences[i]));
  return text + "</div>\n";
}

// No more than the run has trained on, so that this never takes longer than the training did.
Index affordable_labels(const SavedRun& run) {
  const Index by_memory = (Index{128} << 20) / sizeof(float) /
                          run.network().layers()[run.network().feature_layer()].output.size();
  return std::max<Index>(
      std::min(by_memory, std::max<Index>(run.steps_done() * run.settings().batch, 200)), 2);
}

std::string doubtful_training_labels(const SavedRun& run, const Data& data) {
  Images all = data.train;
  all.append(data.validation);
  const Index count = all.count();
  if (count > affordable_labels(run)) all = random_subset(all, affordable_labels(run));
  std::string text =
      "<h2>Training labels to check</h2>" +
      html::paragraph(
          fmt::format("Of {}{} training{} images: those that the network gets wrong, and then "
                      "those that are most like another class. A network can learn a wrong label, "
                      "and its image then still shows up here.",
                      all.count() < count ? fmt::format("{} drawn from the ", all.count()) : "all ",
                      count, data.validation.count() > 0 ? " and validation" : "")) +
      R"(<div class="mistakes">)";
  for (const DoubtfulLabel& one :
       doubtful_labels(run, all, std::min<std::size_t>(mistakes_shown, ceil_div(all.count(), 4))))
    text += labelled_image(data, all, one.image,
                           (one.mistaken ? "taken for " : "near to ") + data.classes[one.rival]);
  return text + "</div>\n";
}

}  // namespace

std::string class_sections(const SavedRun& run, const Data& data, const Evaluation& test) {
  if (test.count == 0) return doubtful_training_labels(run, data);
  return accuracy_per_class(data, test) + confident_mistakes(data, test) +
         doubtful_training_labels(run, data) + "<h2>Confusion matrix</h2>" +
         html::paragraph("Test images by true class (rows) and predicted class (columns).") +
         html::confusion_matrix(data.classes, data.test.labels, test.predictions);
}

}  // namespace parsimony
