// Flat TOML, through toml++.
#pragma once

#include "workflows/settings/flags.h"

namespace parsimony {

// In the file's order, each value as it would be typed after its setting. Only a
// recipe may have sections.
Assignments parse_toml(const std::string& text, const std::string& source, bool has_variations);

// Any bytes, so that any path comes back as it was.
std::string toml_string(const std::string& text);

}  // namespace parsimony
