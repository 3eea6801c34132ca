#include "workflows/reports/table.h"

#include <fmt/ranges.h>

#include "datasets/files/input.h"
#include "workflows/runs/run_folder.h"

namespace parsimony {
namespace {

struct FinishedRun {
  Json summary, settings;
};

std::optional<FinishedRun> read_run(const RunFolder& folder) {
  if (!folder.holds_run()) throw Error("{} is not a run folder", folder.path.string());
  if (!exists(folder.config())) {
    const Json summary = exists(folder.summary()) ? read_json(folder.summary()) : Json::object();
    if (!summary.contains("inputs")) throw Error("{} has no config.toml", folder.path.string());
    return FinishedRun{summary, summary["inputs"]};  // of parsimony-zeroshot
  }
  const Settings settings = folder.settings();
  const std::optional<Json> summary = folder.summary_after(settings.optimizer.steps);
  if (!summary) return std::nullopt;
  FinishedRun run{*summary, experiment_of(settings)};
  run.settings["images"] = summary->value("train_count", 0) + summary->value("test_count", 0);
  return run;
}

void add_scores(RunGroup& group, const RunFolder& folder, const Json& summary) {
  group.measure = summary.contains("train_error") ? "error" : "accuracy";
  for (const std::string split : {"train", "validation", "test"}) {
    const std::string key = split + "_" + group.measure;
    if (summary.contains(key)) group.scores[split].push_back(summary.at(key));
  }
  if (summary.contains("balanced_accuracy"))
    group.scores["balanced"].push_back(summary["balanced_accuracy"]);
  if (!exists(folder.nmi())) return;
  const Json nmi = read_json(folder.nmi());
  group.scores["nmi"].push_back(nmi.at("nmi"));
  group.nmi_methods.insert(fmt::format("{}, K = {}, {}", nmi.value("layer", ""),
                                       nmi.value("clusters", 0), nmi.value("split", "")));
}

void name_variants(std::vector<RunGroup>& groups) {
  for (RunGroup& group : groups) {
    for (const auto& entry : group.settings.items()) {
      const auto differs = [&](const RunGroup& other) {
        return std::tie(other.dataset, other.model, other.method) ==
                   std::tie(group.dataset, group.model, group.method) &&
               other.settings.value(entry.key(), Json{}) != entry.value();
      };
      if (entry.key() == "steps" || (entry.key() == "images" && !group.variant.empty()) ||
          std::ranges::none_of(groups, differs))
        continue;
      const Json& value = entry.value();
      group.variant += (group.variant.empty() ? "" : ", ") + entry.key() + " " +
                       (value.is_string() ? value_text(value) : value.dump());
    }
  }
}

}  // namespace

std::vector<std::string> run_folders(const std::vector<std::string>& paths) {
  std::vector<std::string> folders;
  for (const std::string& path : paths) {
    if (std::filesystem::is_regular_file(path) && paths.size() > 1) continue;
    const std::size_t before = folders.size();
    if (std::filesystem::is_directory(path) && !RunFolder{path}.holds_run()) {
      std::ranges::copy_if(subfolders(path), std::back_inserter(folders),
                           [](const auto& inner) { return RunFolder{inner}.holds_run(); });
    }
    if (folders.size() == before) folders.push_back(path);
  }
  return folders;
}

Comparison compare_runs(const std::vector<std::string>& folders) {
  Comparison result;
  std::set<std::filesystem::path> seen;
  for (const std::string& name : folders) {
    const RunFolder folder{name};
    try {
      const std::optional<FinishedRun> run = read_run(folder);
      if (!seen.insert(canonical(folder.path)).second) continue;
      if (!run) {
        result.unfinished.push_back(name);
        continue;
      }
      const Json& summary = run->summary;
      const RunGroup alone{.dataset = summary.at("dataset"),
                           .model = summary.at("model"),
                           .method = summary.at("method"),
                           .settings = run->settings,
                           .dataset_name = summary.value("dataset_name", summary.at("dataset")),
                           .test_images = summary.value("test_count", 0)};
      auto group = std::ranges::find_if(result.groups, [&](const RunGroup& g) {
        return std::tie(g.dataset, g.method, g.settings) ==
               std::tie(alone.dataset, alone.method, alone.settings);
      });
      if (group == result.groups.end()) group = result.groups.insert(group, alone);
      if (!group->seeds.insert(run->summary.at("seed").get<std::int64_t>()).second) {
        note("left out: {} has the settings and the seed of a run before it", name);
        continue;
      }
      group->runs.push_back(name);
      add_scores(*group, folder, run->summary);
    } catch (const Json::exception& error) {
      throw Error("{}: its results are damaged: {}", name, error.what());
    }
  }
  for (RunGroup& group : result.groups) {
    if (group.nmi_methods.size() < 2) continue;
    note("left out: the NMIs of {} and its other seeds, which measure different things ({})",
         group.runs[0], fmt::join(group.nmi_methods, "; "));
    group.scores.erase("nmi");
  }
  name_variants(result.groups);
  return result;
}

}  // namespace parsimony
