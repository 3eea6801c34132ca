#include "datasets/tables/label_text.h"

#include <algorithm>
#include <map>
#include <regex>

namespace parsimony {

bool stands_for_missing(const std::string& label) {
  static const std::regex missing(missing_label_pattern);
  return std::regex_match(label, missing);
}

void unify_numbers(const std::vector<std::string*>& labels, const std::vector<std::string>& known) {
  static const std::regex whole(R"((-?\d{1,18})[.,]0{1,6})"), fraction(R"(-?\d{1,18}[.,]\d{1,18})");
  const auto bare = [](const std::string& label) {
    std::smatch parts;
    return std::regex_match(label, parts, whole) ? parts.str(1) : label;
  };
  std::map<std::string, std::string> spelling, of_known;
  for (const std::string* label : labels) spelling.try_emplace(*label, *label);
  for (const std::string& name : known) of_known.try_emplace(bare(name), name);
  const bool has_fractions = std::ranges::any_of(
      spelling, [&](const auto& entry) { return std::regex_match(bare(entry.first), fraction); });
  for (auto& [label, unified] : spelling) {
    if (std::ranges::count(known, label) > 0) continue;
    if (!has_fractions || spelling.contains(bare(label))) unified = bare(label);
    if (of_known.contains(bare(label))) unified = of_known[bare(label)];
  }
  for (std::string* label : labels) *label = spelling.at(*label);
}

}  // namespace parsimony
