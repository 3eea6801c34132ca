// From a model's recipe, presets and flags to settings. docs/settings.md has the rules.
#pragma once

#include "workflows/settings/config.h"

namespace parsimony {

struct ResolvedSettings {
  Settings settings;
  std::map<std::string, std::string> origins = {};  // by name, for those that are not defaults
  Assignments varied = {};                          // what the recipe's variations have set
  Assignments typed = {};                           // what the user has set
};

// From weakest to strongest: the recipe of `model`, or of the one that is given; the run that is
// `resumed`; the presets among `given`; the recipe's variations; and the rest of `given`.
ResolvedSettings apply_recipe(const std::string& model, const Assignments& given = {},
                              const Assignments& resumed = {});

bool trains_only_last_layer(const Settings& settings);

// "baseline", or what the run adds to it: "sample", "dropout", "sample + soft".
std::string method_name(const Settings& settings);

}  // namespace parsimony
