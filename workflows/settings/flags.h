// Each setting's name, help and limits. One table serves the command line and the config files.
#pragma once

#include "workflows/settings/settings.h"
#include "workflows/text/text.h"

namespace parsimony {

struct Flag {
  std::string name, help;
  std::string placeholder;  // such as PATH or N; empty for a switch
  std::function<Json(const Settings&)> get;
  // Throws the reason why the text will not do.
  std::function<void(Settings&, const std::string&)> set;
  std::string group = {};

  // Whether it says what is computed, rather than where or how that is reported.
  bool defines_experiment() const {
    return group != "Device" && group != "Output" && name != "encoding";
  }
};

const std::vector<Flag>& all_flags();
// Null if there is none of that name.
const Flag* find_flag(std::string_view name);

// A value for a setting, as it would be typed.
struct Assignment {
  std::string name, value;
  std::string source = {};  // a file and line; empty for a flag
  bool is_users = true;     // and not a recipe's or a preset's
  std::string when = {};    // in a recipe, the variation that it belongs to
};
using Assignments = std::vector<Assignment>;

// Later assignments win. Throws a UsageError that names the one at fault.
Settings with_assignments(Settings settings, const Assignments& assignments);
bool assigns(const Assignments& assignments, std::string_view name);

// What runs share if they differ only by their seed.
Json experiment_of(const Settings& settings);

// For a page that may be passed on. Of a path, that is only the last `parts`, and never a home
// folder.
std::string value_to_share(const Flag& flag, const Json& value, int parts = 1);

std::vector<std::string> comma_separated(const std::string& text);
const char* mode_name(ClusterMode mode);

}  // namespace parsimony
