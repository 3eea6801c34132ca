// The names that --names gives to classes.
#pragma once

#include <string>
#include <vector>

namespace parsimony {

inline constexpr int max_names = 2000;

// Each text is a list with commas, in which quotes protect a comma, or a file with a name on each
// line.
std::vector<std::string> names_as_typed(const std::vector<std::string>& texts,
                                        const std::string& encoding);

struct ClassName {
  std::string label, words;  // the same, unless it was given as label=words
};

// Without those that are empty or repeated. Throws a UsageError for one that cannot be used.
std::vector<ClassName> class_names(const std::vector<std::string>& names);

}  // namespace parsimony
