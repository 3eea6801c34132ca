// Config files and presets: flat TOML, one `name = value` per setting.
#pragma once

#include "apps/settings/settings.h"

namespace parsimony {

// A `preset = "a,b"` line brings in those presets first, wherever it stands.
Assignments parse_config(std::string_view text, const std::string& source);
Assignments read_config(const std::filesystem::path& path);

// `names` is one preset or several, with commas.
Assignments preset(const std::string& names);
std::vector<std::string> preset_names();

// The recipe of the model that `assignments` name (or else of `model`), then the assignments.
Settings resolve_settings(const std::string& model, const Assignments& assignments);

// Every setting but `out`.
std::string to_toml(const Settings& settings);

}  // namespace parsimony
