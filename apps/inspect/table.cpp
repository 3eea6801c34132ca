#include "apps/inspect/table.h"

#include <set>

#include "apps/common/config.h"
#include "apps/common/run_folder.h"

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
  const Settings settings = resolve_settings("cifarnet", read_config(folder.config()));
  const std::optional<Json> summary = folder.summary_after(settings.steps);
  if (!summary) return std::nullopt;
  FinishedRun run{*summary, Json::object()};
  for (const Setting& setting : all_settings()) {
    if (setting.defines_experiment() && setting.name != "seed")
      run.settings[setting.name] = setting.get(settings);
  }
  return run;
}

void add_scores(RunGroup& group, const RunFolder& folder, const Json& summary) {
  for (const std::string split : {"train", "validation", "test"}) {
    const std::string key = split + (group.model == "autoencoder" ? "_error" : "_accuracy");
    if (split != "validation" || summary.contains(key))
      group.scores[split].push_back(summary.at(key));
  }
  if (exists(folder.nmi())) group.scores["nmi"].push_back(read_json(folder.nmi()).at("nmi"));
}

void name_variants(std::vector<RunGroup>& groups) {
  for (RunGroup& group : groups) {
    for (const auto& entry : group.settings.items()) {
      const auto differs = [&](const RunGroup& other) {
        return std::tie(other.dataset, other.model, other.method) ==
                   std::tie(group.dataset, group.model, group.method) &&
               other.settings.value(entry.key(), Json{}) != entry.value();
      };
      if (entry.key() == "steps" || std::ranges::none_of(groups, differs)) continue;
      group.variant += fmt::format(
          "{}{} {}", group.variant.empty() ? "" : ", ", entry.key(),
          entry.value().is_string() ? entry.value().get<std::string>() : entry.value().dump());
    }
  }
}

}  // namespace

Comparison compare_runs(const std::vector<std::string>& folders) {
  Comparison result;
  std::set<std::filesystem::path> seen;
  for (const std::string& name : folders) {
    const RunFolder folder{name};
    if (is_regular_file(folder.path) && folders.size() > 1) continue;  // a log that runs/* swept in
    try {
      const std::optional<FinishedRun> run = read_run(folder);
      if (!seen.insert(canonical(folder.path)).second) continue;
      if (!run) {
        result.unfinished.push_back(name);
        continue;
      }
      const RunGroup alone{run->summary.at("dataset"), run->summary.at("model"),
                           run->summary.at("method"), run->settings, ""};
      auto group = std::ranges::find_if(result.groups, [&](const RunGroup& g) {
        return std::tie(g.dataset, g.method, g.settings) ==
               std::tie(alone.dataset, alone.method, alone.settings);
      });
      if (group == result.groups.end()) group = result.groups.insert(group, alone);
      group->runs.push_back(name);
      add_scores(*group, folder, run->summary);
    } catch (const Json::exception& error) {
      throw Error("{}: its results are damaged: {}", name, error.what());
    }
  }
  name_variants(result.groups);
  return result;
}

}  // namespace parsimony
