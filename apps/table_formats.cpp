#include "apps/table_formats.h"

#include <fmt/ranges.h>

#include <numeric>
#include <regex>

#include "workflows/runs/scores.h"

namespace parsimony {
namespace {

using Grid = std::vector<std::vector<std::string>>;
constexpr std::array score_names = {"train", "validation", "test", "nmi"};

// The deviation is the sample's, so one run has none.
Json statistics(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {{"mean", mean},
          {"std", count > 1 ? Json(std::sqrt(squares / (count - 1))) : Json()},
          {"count", values.size()}};
}

// One flat record per group. Missing figures are null.
Json record_of(const RunGroup& group) {
  Json record = {{"dataset", group.dataset},
                 {"model", group.model},
                 {"method", group.method},
                 {"variant", group.variant},
                 {"steps", group.settings.value("steps", Json{})},
                 {"count", group.runs.size()},
                 {"measure", group.measure}};
  const auto add_score = [&](const std::string& name) {
    Json of_score =
        group.scores.contains(name) ? statistics(group.scores.at(name)) : Json::object();
    record[name + "_mean"] = of_score["mean"];
    record[name + "_std"] = of_score["std"];
  };
  std::ranges::for_each(score_names, add_score);
  const Published* paper = group.published();
  record["published_train"] = paper && paper->train ? Json(*paper->train) : Json();
  record["published_test"] = paper ? Json(paper->test) : Json();
  const bool papers_nmi = group.nmi_methods.empty() ||
                          group.nmi_methods == std::set<std::string>{"fc1, K = 100, train"};
  record["published_nmi"] = paper && paper->nmi && papers_nmi ? Json(*paper->nmi) : Json();
  record["published_in"] = paper ? Json(paper->source) : Json();
  record["published_caveat"] =
      paper ? paper->caveat(group.settings.value("steps", 0L), group.test_images) : "";
  add_score("balanced");
  return record;
}

std::string figure(const Json& value, int digits) {
  return value.is_null() ? "" : fmt::format("{:.{}f}", value.get<double>(), digits);
}

// A heading row, then the groups, without the columns that would be empty.
Grid readable_grid(const Comparison& comparison) {
  Grid grid = {{"data", "model", "method", "variant", "steps", "runs", "train", "validation",
                "test", "balanced", "paper", "NMI", "paper's NMI"}};
  const bool is_skewed = std::ranges::any_of(comparison.groups, [](const RunGroup& group) {
    const Json record = record_of(group);
    return !record["balanced_mean"].is_null() &&
           differ_much(record["test_mean"], record["balanced_mean"]);
  });
  for (const RunGroup& group : comparison.groups) {
    const Json record = record_of(group);
    const std::string caveat = record["published_caveat"];
    const auto score = [&](const std::string& name, int digits) {
      const Json& deviation = record[name + "_std"];
      return figure(record[name + "_mean"], digits) +
             (deviation.is_null() ? "" : " ± " + figure(deviation, digits));
    };
    grid.push_back(
        {group.dataset, group.model, group.method, group.variant, figure(record["steps"], 0),
         std::to_string(group.runs.size()), score("train", 2), score("validation", 2),
         score("test", 2), is_skewed ? score("balanced", 2) : "",
         figure(record["published_test"], 2) + (caveat.empty() ? "" : " " + caveat),
         score("nmi", 4), group.scores.contains("nmi") ? figure(record["published_nmi"], 4) : ""});
  }
  for (auto column = std::ssize(grid[0]) - 1; column >= 0; --column) {
    if (std::any_of(grid.begin() + 1, grid.end(),
                    [&](const auto& row) { return !row[column].empty(); }))
      continue;
    for (auto& row : grid) row.erase(row.begin() + column);
  }
  return grid;
}

std::string as_text(const Grid& grid) {
  const auto width_of = [](const std::string& cell) {
    return std::ranges::count_if(cell, [](char c) { return (c & 0xC0) != 0x80; });
  };
  std::string text;
  for (const auto& row : grid) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const auto& widest =
          std::ranges::max(grid, {}, [&](const auto& other) { return width_of(other[column]); });
      line += printable(row[column]) +
              std::string(width_of(widest[column]) - width_of(row[column]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string markdown_text(const std::string& text) {
  std::string result =
      std::regex_replace(printable(text), std::regex(R"([\\`*_\[\]|~$])"), R"(\$&)");
  for (const auto& [sign, entity] : {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})
    result = std::regex_replace(result, std::regex(sign), entity);
  return result;
}

std::string as_markdown(Grid grid) {
  grid.insert(grid.begin() + 1, std::vector<std::string>(grid[0].size(), "---"));
  std::string text;
  for (auto& row : grid) {
    std::ranges::transform(row, row.begin(), markdown_text);
    text += fmt::format("| {} |\n", fmt::join(row, " | "));
  }
  return text;
}

std::string as_csv(const Comparison& comparison) {
  std::string text;
  for (const RunGroup& group : comparison.groups) {
    const Json record = record_of(group);
    std::vector<Json> names;
    for (const auto& entry : record.items()) names.emplace_back(entry.key());
    text += (text.empty() ? csv_line(names) : "") +
            csv_line(std::vector<Json>(record.begin(), record.end()));
  }
  for (const std::string& run : comparison.unfinished) note("unfinished: {}", run);
  return text;
}

}  // namespace

std::string format_comparison(const Comparison& comparison, const std::string& format) {
  if (format == "csv") return as_csv(comparison);
  if (format == "json") {
    Json groups = Json::array();
    for (const RunGroup& group : comparison.groups)
      groups.emplace_back(record_of(group))["runs"] = group.runs;
    return to_text({{"groups", groups}, {"unfinished", comparison.unfinished}}, 2) + '\n';
  }
  const bool markdown = format == "markdown";
  std::string text = comparison.groups.empty() ? "no finished runs\n"
                     : markdown                ? as_markdown(readable_grid(comparison))
                                               : as_text(readable_grid(comparison));
  for (const std::string& run : comparison.unfinished)
    text += markdown ? "\nunfinished: " + markdown_text(run) + '\n'
                     : "unfinished: " + printable(run) + '\n';
  return text;
}

}  // namespace parsimony
