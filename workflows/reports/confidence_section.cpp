#include "workflows/reports/confidence_section.h"

#include <numeric>

#include "workflows/figures/charts.h"
#include "workflows/figures/html.h"

namespace parsimony {
namespace {

struct Answer {
  float confidence;
  bool is_right;
};

double percent_right(std::span<const Answer> some) {
  return 100.0 * std::ranges::count(some, true, &Answer::is_right) / some.size();
}

// The answers are in order, from the least sure.
Json reliability(std::span<const Answer> answers, Json& charts) {
  std::vector<std::vector<std::string>> rows = {
      {"confidence", "images", "mean confidence", "right", "95% interval"}};
  html::Series measured{"this run, with its 95% interval"};
  for (int low = 0; const int high : {50, 70, 90, 99, 100}) {
    const auto end = std::ranges::partition_point(
        answers, [&](const Answer& one) { return high == 100 || 100 * one.confidence < high; });
    const std::span<const Answer> some(answers.begin(), end);
    answers = answers.subspan(some.size());
    const std::string range = fmt::format("{} to {}%", std::exchange(low, high), high);
    if (some.empty()) continue;
    double mean = 0;
    for (const Answer& one : some) mean += 100.0 * one.confidence / some.size();
    const auto [least, most] = interval_of(percent_right(some), static_cast<double>(some.size()));
    measured.points.push_back({mean, percent_right(some), least, most});
    rows.push_back({range, std::to_string(some.size()), fmt::format("{:.1f}%", mean),
                    fmt::format("{:.1f}%", percent_right(some)),
                    fmt::format("{:.0f} to {:.0f}%", least, most)});
  }
  html::add_chart(charts, "Reliability: answers that are right, %",
                  {measured, {"as sure as it is right", {{0, 0}, {100, 100}}}},
                  {.x_name = "confidence, %"});
  return html::table(rows);
}

}  // namespace

Json confidence_section(const SavedRun& run, const Labels& labels, const Evaluation& test) {
  std::vector<Answer> answers(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i)
    answers[i] = {test.confidences[i], test.predictions[i] == labels[i]};
  std::ranges::stable_sort(answers, {}, &Answer::confidence);
  Json charts = Json::array(), values = reliability(answers, charts);
  html::Series rest{"the images that are left"};
  for (int handed = 0; handed <= 60; handed += 2)
    rest.points.push_back(
        {1.0 * handed, percent_right(std::span(answers).subspan(answers.size() * handed / 100))});
  html::add_chart(charts, "Accuracy with a person's help, %", {rest},
                  {.x_name = "the least sure images, handed to a person, %"});
  const int fitted_on = run.calibration() ? run.calibration()->scale_fitted_on : 0;
  values.update({{"charts", charts}, {"fitted_on", fitted_on > 0 ? Json(fitted_on) : Json()}});
  return values;
}

}  // namespace parsimony
