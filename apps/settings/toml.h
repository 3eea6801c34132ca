// Flat TOML, through toml++.
#pragma once

#include "apps/settings/settings.h"

namespace parsimony {

// In the file's order, each value as it would be typed after its flag.
Assignments parse_toml(std::string_view text, const std::string& source);

// Any bytes, so that any path comes back as it was.
std::string toml_string(const std::string& text);

// In compat/, for a file that is not TOML as it stands.
std::string with_bare_values_quoted(const std::string& text);

}  // namespace parsimony
