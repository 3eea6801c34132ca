#include "apps/settings/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "apps/app.h"
#include "apps/settings/toml.h"
#include "datasets/files/input.h"

namespace parsimony {

Assignments parse_config(std::string_view text, const std::string& source) {
  Assignments assignments;
  std::set<std::string> seen;
  for (const auto& [name, value, place] : parse_toml(text, source)) {
    if (!seen.insert(name).second) throw UsageError("{}: {} is set twice", place, name);
    if (name == "preset") {
      try {
        const Assignments inherited = preset(value);
        assignments.insert(assignments.begin(), inherited.begin(), inherited.end());
      } catch (const Error& error) {
        throw UsageError("{}: {}", place, error.what());
      }
    } else if (name == "no-shuffle" && (value == "true" || value == "false")) {
      assignments.push_back({"shuffle", value == "true" ? "false" : "true", place});
    } else {
      with_assignments({}, {assignments.emplace_back(Assignment{name, value, place})});
    }
  }
  return assignments;
}

Assignments read_config(const std::filesystem::path& path) {
  return parse_config(naming(path, [&] { return read_whole(path, 1 << 18); }), path.string());
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const auto& [file, text] : embedded_app_files()) {
    if (file.ends_with(".toml")) names.emplace_back(file.substr(0, file.rfind('.')));
  }
  return names;
}

Assignments preset(const std::string& names) {
  const auto files = embedded_app_files();
  Assignments assignments;
  for (const std::string& name : comma_separated(names)) {
    const auto file = files.find(name + ".toml");
    if (file == files.end())
      throw UsageError("there is no preset '{}'; the presets are {}", name,
                       fmt::join(preset_names(), ", "));
    std::ranges::copy(parse_config(file->second, "preset " + name),
                      std::back_inserter(assignments));
  }
  return assignments;
}

Settings resolve_settings(const std::string& model, const Assignments& assignments) {
  Settings start;
  start.model = model;
  const Settings asked = with_assignments(start, assignments);
  const ModelSpec& spec = find_model(start.model = asked.model);
  Assignments recipe = parse_config(spec.recipe, spec.name + "'s recipe");
  // A rate suits one optimiser and one depth of training, so a built-in model may have other
  // recipes.
  const bool thaws = std::ranges::count(assignments, "freeze", &Assignment::name) > 0 &&
                     asked.freeze != "features" && asked.freeze != "tokens";
  for (const std::string& name :
       {spec.name, asked.freeze == "features" ? spec.name + "-frozen" : "",
        spec.name + "-" + asked.optimizer, thaws ? spec.name + "-thawed" : ""}) {
    if (spec.recipe.empty() && embedded_app_files().contains(name + ".toml")) recipe = preset(name);
  }
  Settings settings = with_assignments(with_assignments(start, recipe), assignments);
  const bool wants_validation = std::ranges::any_of(assignments, [](const Assignment& one) {
    return one.name == "validation" && !one.is_from_preset();
  });
  if (settings.test_share == 0 && !wants_validation) settings.validation = 0;
  return settings;
}

std::string to_toml(const Settings& settings) {
  std::string text, group;
  for (const Setting& setting : all_settings()) {
    if (setting.name == "out") continue;
    if (std::exchange(group, setting.group) != setting.group)
      text += fmt::format("{}# {}\n", text.empty() ? "" : "\n", group);
    const Json value = setting.get(settings);
    text += fmt::format(
        "{} = {}\n", setting.name,
        value.is_string() ? toml_string(value.get_ref<const std::string&>()) : value.dump());
  }
  return text;
}

}  // namespace parsimony
