#include "workflows/reports/comparison_page.h"

#include <fmt/ranges.h>

#include <set>

#include "workflows/figures/charts.h"
#include "workflows/figures/html.h"
#include "workflows/runs/run_folder.h"
#include "workflows/runs/scores.h"

namespace parsimony {
namespace {

// Runs that differ only by their seed.
struct Variant {
  Json settings;
  std::set<std::int64_t> seeds = {};
  std::vector<std::vector<Json>> metrics = {};
  std::vector<Json> summaries = {};  // of the finished ones

  html::Series scores(const std::string& key, double x = 0) const {
    html::Series all;
    for (const Json& summary : summaries) {
      if (summary.contains(key)) all.points.push_back({x, summary[key]});
    }
    return html::over_seeds("", {all});
  }
};

class ComparisonPage {
 public:
  explicit ComparisonPage(const std::vector<std::string>& folders) {
    for (const std::string& folder : folders) add({folder});
    if (variants_.empty()) throw Error("there are no runs to compare");
    for (const auto& entry : variants_[0].settings.items()) {
      if (values_of(entry.key()).size() > 1) differing_.push_back(entry.key());
    }
    for (const std::string& name : differing_) shorten_paths(*find_flag(name));
    std::ranges::stable_sort(variants_, {}, [&](const Variant& variant) {
      std::vector<Json> key;
      for (const std::string& name : differing_) key.push_back(variant.settings[name]);
      return key;
    });
  }

  Json values() const {
    Json values = {{"differences", settings()}, {"scores", Json::array()}, {"curves", curves()}};
    for (const std::string& name : differing_) {
      for (const std::string& key : score_keys({"validation", "test"}))
        add_score_chart(values["scores"], name, key);
    }
    values["any_scores"] = !values["scores"].empty();
    for (std::size_t i = 0; i < variants_.size(); ++i)
      values["variants"].push_back(html::legend_key(i, name_of(variants_[i])));
    return values;
  }

 private:
  void add(const RunFolder& folder) {
    const Settings settings = folder.settings();
    const Json experiment = experiment_of(settings);
    auto variant = std::ranges::find(variants_, experiment, &Variant::settings);
    if (variant == variants_.end()) variant = variants_.insert(variant, Variant{experiment});
    if (!variant->seeds.insert(settings.seed).second)
      return note("left out: {} has the settings and the seed of a run before it",
                  folder.path.string());
    variant->metrics.push_back(folder.read_metrics());
    if (const auto summary = folder.summary_after(settings.optimizer.steps))
      variant->summaries.push_back(*summary);
  }

  // To as few of their last parts as tell them apart.
  void shorten_paths(const Flag& flag) {
    const std::set<Json> whole = values_of(flag.name);
    for (int parts = 1; flag.placeholder == "PATH"; ++parts) {
      std::set<std::string> shown;
      for (const Json& path : whole) shown.insert(value_to_share(flag, path, parts));
      if (shown.size() < whole.size() && parts < 16) continue;
      for (Variant& variant : variants_)
        variant.settings[flag.name] = value_to_share(flag, variant.settings[flag.name], parts);
      return;
    }
  }

  std::set<Json> values_of(const std::string& name) const {
    std::set<Json> values;
    for (const Variant& variant : variants_) values.insert(variant.settings[name]);
    return values;
  }
  std::string name_of(const Variant& variant, const std::string& except = "") const {
    std::vector<std::string> parts;
    for (const std::string& name : differing_) {
      if (name != except) parts.push_back(name + " " + value_text(variant.settings[name]));
    }
    return parts.empty() ? "all runs" : fmt::format("{}", fmt::join(parts, ", "));
  }
  std::vector<std::string> score_keys(std::initializer_list<const char*> splits) const {
    std::vector<std::string> keys;
    for (const std::string split : splits) {
      for (const std::string& key :
           {split + "_accuracy", split + "_balanced_accuracy", split + "_error"}) {
        if (std::ranges::any_of(variants_, [&](const Variant& variant) {
              const auto score = variant.scores(key).points,
                         plain = variant.scores(split + "_accuracy").points;
              return !score.empty() && (key.find("balanced") == std::string::npos ||
                                        differ_much(plain[0].y, score[0].y));
            }))
          keys.push_back(key);
      }
    }
    return keys;
  }
  static std::string title_of(std::string key) {
    std::ranges::replace(key, '_', ' ');
    return key;
  }

  Json settings() const {
    const std::vector<std::string> keys = score_keys({"train", "validation", "test"});
    std::vector<std::vector<std::string>> rows = {differing_};
    rows[0].emplace_back("finished");
    std::ranges::transform(keys, std::back_inserter(rows[0]), title_of);
    for (const Variant& variant : variants_) {
      std::vector<std::string>& row = rows.emplace_back();
      for (const std::string& name : differing_) row.push_back(value_text(variant.settings[name]));
      row.push_back(fmt::format("{} of {}", variant.summaries.size(), variant.seeds.size()));
      for (const std::string& key : keys) {
        const std::vector<html::Point> score = variant.scores(key).points;
        row.push_back(score.empty() ? "–" : fmt::format("{:.2f}", score[0].y));
        if (variant.summaries.size() > 1 && !score.empty())
          row.back() += fmt::format(" ({:.2f} to {:.2f})", score[0].low, score[0].high);
      }
    }
    return html::table(rows);
  }

  // A line for each combination of the other settings.
  void add_score_chart(Json& charts, const std::string& name, const std::string& key) const {
    const std::set<Json> values = values_of(name);
    html::ChartOptions options{.x_name = name};
    std::ranges::transform(values, std::back_inserter(options.x_labels), value_text);
    std::vector<html::Series> lines;
    for (const Variant& variant : variants_) {
      auto line = std::ranges::find(lines, name_of(variant, name), &html::Series::name);
      if (line == lines.end()) line = lines.insert(line, {name_of(variant, name)});
      const auto x =
          static_cast<double>(std::distance(values.begin(), values.find(variant.settings[name])));
      std::ranges::copy(variant.scores(key, x).points, std::back_inserter(line->points));
    }
    options.legend = lines.size() > 1;
    html::add_chart(charts, title_of(key) + " by " + name, lines, options);
  }

  Json curves() const {
    Json charts = Json::array();
    for (const std::string key : {"task_loss", "accuracy", "validation_accuracy", "test_accuracy",
                                  "validation_error", "test_error"}) {
      std::vector<html::Series> lines;
      for (const Variant& variant : variants_) {
        std::vector<html::Series> seeds(variant.metrics.size());
        for (std::size_t i = 0; i < seeds.size(); ++i)
          seeds[i] = html::series_of("", variant.metrics[i], Json::json_pointer("/" + key));
        lines.push_back(html::over_seeds("", seeds));
      }
      html::add_chart(charts, key == "accuracy" ? "accuracy on training batches" : title_of(key),
                      lines, {.legend = false});
    }
    return charts;
  }

  std::vector<Variant> variants_;
  std::vector<std::string> differing_;
};

}  // namespace

std::string comparison_html(const std::vector<std::string>& folders) {
  return html::page(counted(folders.size(), "run"), "comparison", ComparisonPage(folders).values());
}

}  // namespace parsimony
