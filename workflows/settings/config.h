// Config files, presets and recipes: TOML with one `name = value` for each setting. In any of them,
// a `preset = "a,b"` line brings in those presets first, wherever it stands.
#pragma once

#include "workflows/settings/flags.h"

namespace parsimony {

Assignments read_config(const std::filesystem::path& path);
Assignments recipe_of(const std::string& model);
// `names` is one preset or several, with commas. A model's name stands for it and its recipe.
Assignments preset(const std::string& names);

// Every setting but `out`.
std::string to_toml(const Settings& settings);

}  // namespace parsimony
