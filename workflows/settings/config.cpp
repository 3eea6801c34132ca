#include "workflows/settings/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "datasets/files/input.h"
#include "models/registry.h"
#include "workflows/settings/toml.h"

namespace parsimony {

static Assignments parse_config(const std::string& text, const std::string& source, bool is_users) {
  Assignments assignments;
  std::set<std::pair<std::string, std::string>> seen;
  for (Assignment one : parse_toml(text, source, !is_users)) {
    one.is_users = is_users;
    if (!seen.emplace(one.when, one.name).second)
      throw UsageError("{}: {} is set twice", one.source, one.name);
    if (one.name == "preset") {
      try {
        const Assignments inherited = preset(one.value);
        assignments.insert(assignments.begin(), inherited.begin(), inherited.end());
      } catch (const Error& error) {
        throw UsageError("{}: {}", one.source, error.what());
      }
    } else if (one.name == "no-shuffle" && (one.value == "true" || one.value == "false")) {
      assignments.push_back({"shuffle", one.value == "true" ? "false" : "true", one.source});
    } else {
      with_assignments({}, {assignments.emplace_back(one)});
    }
  }
  return assignments;
}

Assignments read_config(const std::filesystem::path& path) {
  return parse_config(naming(path, [&] { return read_whole(path, 1 << 18); }), path.string(), true);
}

Assignments recipe_of(const std::string& model) {
  return parse_config(find_model(model).recipe, model + "'s recipe", false);
}

static Assignments one_preset(const std::string& name) {
  std::set<std::string_view> names;
  for (const auto& [file, text] : embedded_workflow_files()) {
    if (file == name + ".toml") return parse_config(std::string(text), "preset " + name, false);
    if (file.ends_with(".toml")) names.insert(file.substr(0, file.rfind('.')));
  }
  for (const ModelSpec& model : registered_models()) names.insert(model.name);
  if (!names.contains(name))
    throw UsageError("there is no preset '{}'; the presets are {}", name, fmt::join(names, ", "));
  Assignments assignments = recipe_of(name);
  assignments.push_back({"model", name, "preset " + name, false});
  return assignments;
}

Assignments preset(const std::string& names) {
  Assignments assignments;
  for (const std::string& name : comma_separated(names))
    std::ranges::copy(one_preset(name), std::back_inserter(assignments));
  return assignments;
}

std::string to_toml(const Settings& settings) {
  std::string text, group;
  for (const Flag& flag : all_flags()) {
    if (flag.name == "out") continue;
    if (std::exchange(group, flag.group) != flag.group)
      text += fmt::format("{}# {}\n", text.empty() ? "" : "\n", group);
    const Json value = flag.get(settings);
    text += fmt::format(
        "{} = {}\n", flag.name,
        value.is_string() ? toml_string(value.get_ref<const std::string&>()) : value.dump());
  }
  return text;
}

}  // namespace parsimony
