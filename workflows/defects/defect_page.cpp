#include "workflows/defects/defect_page.h"

#include "models/fitted/held_out.h"
#include "workflows/defects/defect_figure.h"
#include "workflows/figures/charts.h"
#include "workflows/figures/html.h"
#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

html::Series in_order(std::string name, std::vector<float> scores) {
  std::ranges::sort(scores);
  html::Series series{std::move(name)};
  for (std::size_t i = 0; i < scores.size(); ++i)
    series.points.push_back({100 * (i + 0.5) / scores.size(), scores[i]});
  return series;
}

Json heat_maps(const DefectRun& run, const std::vector<ScoredImage>& images, float threshold,
               const std::function<const char*(float)>& verdict_on) {
  constexpr int side = 224;
  Json all = Json::array();
  for (const ScoredImage& one : images) {
    const Images decoded = run.decoded({&one.file, 1});
    if (decoded.count() == 0) continue;
    const std::string name = one.file.path.lexically_relative(run.data);
    const Images both = in_a_row({draw_view(decoded, 0, std::nullopt, side),
                                  draw_heat({run, threshold, decoded, 0, one.matches}, side)},
                                 2);
    all.push_back({{"picture", html::image(both, name)},
                   {"label", fmt::format("{:.3f}", one.matches.score())},
                   {"doubt", verdict_on(one.matches.score())},
                   {"file", name}});
  }
  return all;
}

Json test_section(const DefectRun& run, const DefectScores& test, float threshold) {
  std::vector<std::vector<std::string>> rows = {{"kind", "images", "called defective", "AUROC"}};
  for (const DefectScores::Kind& kind : test.kinds) {
    const bool is_ranked = &kind != test.kinds.data() && !kind.scores.empty();
    rows.push_back(
        {kind.name, std::to_string(kind.scores.size()), std::to_string(kind.flagged),
         is_ranked ? fmt::format("{:.1f}%", auroc(test.kinds[0].scores, kind.scores)) : ""});
  }
  const auto verdict = [&](float score) {
    return score > threshold ? "called defective" : "called good";
  };
  Json values = html::table(rows);
  values.update({{"lines", test.in_words()},
                 {"highest", heat_maps(run, test.highest, threshold, verdict)},
                 {"lowest", heat_maps(run, test.lowest_defective, threshold, verdict)},
                 {"any_defective", !test.lowest_defective.empty()}});
  return values;
}

}  // namespace

std::string defect_page(const std::string& title, const DefectRun& run, const GoodScores& good,
                        float threshold, const std::optional<DefectScores>& test) {
  std::vector series = {in_order("good images, each held out", run.held_out)};
  if (test)
    series.insert(series.end(), {in_order("defective test images", test->defective().scores),
                                 in_order("good test images", test->kinds[0].scores)});
  if (std::isfinite(threshold))
    series.push_back({"the threshold", {{0, threshold}, {100, threshold}}});
  Json charts = Json::array();
  html::add_chart(charts, "Novelty", series, {.x_name = "images in order, %"});
  const auto verdict = [&](float score) {
    return score > good.suspect_above ? "looks defective" : "like the others";
  };
  const auto suspects =
      std::ranges::count_if(run.held_out, [&](float score) { return score > good.suspect_above; });
  return html::page(
      title, "defects",
      {{"images", counted(run.good.count(), "good image")},
       {"centers", run.centers.count()},
       {"threshold", fmt::format("{:.3f}", threshold)},
       {"rate",
        fmt::format("{:.3g}",
                    run.rate == 0 ? 0 : 100 * std::max(run.rate, least_rate(run.held_out.size())))},
       {"charts", charts},
       {"suspects", suspects > 0 ? Json(suspects) : Json()},
       {"worst", heat_maps(run, good.worst, threshold, verdict)},
       {"test", test ? test_section(run, *test, threshold) : Json()}});
}

}  // namespace parsimony
