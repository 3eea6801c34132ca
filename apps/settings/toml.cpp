#include "apps/settings/toml.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <regex>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

// TOML is UTF-8 and a path need not be. Its bytes from 0x80 travel as U+F780 to U+F7FF, which are
// for private use.
std::string with_bytes_hidden(const std::string& text) {
  if (as_utf8(text) == text) return text;
  std::string result;
  for (const unsigned char c : text) {
    if (c >= 0x80) result += {'\xEF', static_cast<char>(0x9C | c >> 6)};
    result += static_cast<char>(c >= 0x80 ? c & 0xBF : c);
  }
  return result;
}

std::string with_bytes_restored(std::string text) {
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    if (text[at] == '\xEF' && (text[at + 1] & 0xFE) == 0x9E)
      text.replace(at, 3, 1, static_cast<char>(text[at + 1] << 6 | (text[at + 2] & 0x3F)));
  }
  return text;
}

toml::table parse_leniently(const std::string& text) try {
  return toml::parse(text);
} catch (const toml::parse_error&) {
  return toml::parse(with_bare_values_quoted(text));
}

std::string as_typed(const toml::node& node) {
  if (const auto* text = node.as_string()) return with_bytes_restored(text->get());
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (node.is_table()) throw Error("settings stand at the top level, not under a [section]");
  if (!node.is_array()) throw Error("no setting takes a date or a time; put text in quotes");
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(as_typed(item));
  return fmt::format("{}", fmt::join(items, ","));
}

}  // namespace

Assignments parse_toml(std::string_view text, const std::string& source) {
  if (text.find('\0') != std::string_view::npos)
    throw UsageError("{}: is not UTF-8 text; if it is UTF-16, save it as UTF-8", source);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const auto place = [&](const toml::source_region& region) {
    return fmt::format("{}, line {}", source, region.begin.line);
  };
  toml::table table;
  try {
    table = parse_leniently(with_bytes_hidden(std::string(text)));
  } catch (const toml::parse_error& error) {
    throw UsageError("{}: {}", place(error.source()), error.description());
  }
  std::map<toml::source_index, Assignment> by_line;
  for (const auto& [key, value] : table) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    try {
      by_line[value.source().begin.line] = {name, as_typed(value), place(value.source())};
    } catch (const Error& error) {
      throw UsageError("{}: {}", place(value.source()), error.what());
    }
  }
  Assignments assignments;
  for (const auto& [line, assignment] : by_line) assignments.push_back(assignment);
  return assignments;
}

// JSON's escapes are TOML's too, but for the delete character.
std::string toml_string(const std::string& text) {
  return std::regex_replace(Json(with_bytes_hidden(text)).dump(), std::regex("\x7F"), "\\u007f");
}

}  // namespace parsimony
