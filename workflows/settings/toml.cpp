#include "workflows/settings/toml.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

// TOML is UTF-8 and a path need not be. Its bytes from 0x80 travel as U+F780 to U+F7FF, which are
// for private use.
std::string with_bytes_hidden(const std::string& text) {
  if (display_name(text) == text) return text;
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

// A path in a config may be any bytes.
std::string config_text(const std::string& bytes) try {
  return decode_text(bytes);
} catch (const std::runtime_error&) {
  return with_bytes_hidden(bytes);
}

// People write a value as they would after its flag, as in `cluster = sample` or `lr = .5`. So a
// line that TOML refuses is read again with its value in quotes.
toml::table parse_as_typed(const std::string& text) {
  constexpr std::size_t longest_line = 4096, most_lines = 200;
  static const std::regex unquoted(R"(([^=]*=)\s*\[?([^"'#\[\]]*[^\s"'#\[\]])\]?\s*(#.*)?)");
  std::vector<std::string> lines;
  std::istringstream rest(std::regex_replace(text, std::regex("\r\n?"), "\n"));
  for (std::string line; getline(rest, line);) lines.push_back(line);
  for (std::size_t tries = 0;; ++tries) {
    try {
      return toml::parse(fmt::format("{}", fmt::join(lines, "\n")));
    } catch (const toml::parse_error& error) {
      std::string& line =
          lines[std::clamp<std::size_t>(error.source().begin.line, 1, lines.size()) - 1];
      if (tries == most_lines || line.size() > longest_line || !std::regex_match(line, unquoted))
        throw;
      line = std::regex_replace(line, unquoted, "$1'$2'");
    }
  }
}

std::string as_typed(const toml::node& node, const char* separator = ",") {
  if (const auto* text = node.as_string()) return with_bytes_restored(text->get());
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (node.is_table()) throw Error("settings stand at the top level, not under a [section]");
  if (!node.is_array()) throw Error("no setting takes a date or a time; put text in quotes");
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(as_typed(item));
  return fmt::format("{}", fmt::join(items, separator));
}

}  // namespace

Assignments parse_toml(const std::string& text, const std::string& source, bool has_variations) {
  const auto place = [&](const toml::source_region& region) {
    return fmt::format("{}, line {}", source, region.begin.line);
  };
  std::map<toml::source_position, Assignment> in_order;
  const auto add = [&](std::string name, const toml::node& value, std::string_view when) {
    std::ranges::replace(name, '_', '-');
    try {
      in_order[value.source().begin] = {name, as_typed(value, name == "labels" ? "\n" : ","),
                                        place(value.source()), true, std::string(when)};
    } catch (const Error& error) {
      throw UsageError("{}: {}", place(value.source()), error.what());
    }
  };
  try {
    toml::table table = parse_as_typed(config_text(text));
    if (toml::table* const variations = table["when"].as_table(); variations && has_variations) {
      for (const auto& [when, settings] : *variations) {
        if (!settings.is_table())
          throw UsageError("{}: a variation is a [when.NAME] section", place(settings.source()));
        for (const auto& [key, value] : *settings.as_table())
          add(std::string(key.str()), value, when.str());
      }
      table.erase("when");
    }
    for (const auto& [key, value] : table) add(std::string(key.str()), value, "");
  } catch (const toml::parse_error& error) {
    throw UsageError("{}: {}", place(error.source()), error.description());
  }
  Assignments assignments;
  for (const auto& [position, assignment] : in_order) assignments.push_back(assignment);
  return assignments;
}

// JSON's escapes are TOML's too, but for the delete character.
std::string toml_string(const std::string& text) {
  return std::regex_replace(Json(with_bytes_hidden(text)).dump(), std::regex("\x7F"), "\\u007f");
}

}  // namespace parsimony
