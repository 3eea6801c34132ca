#include "apps/common/toml.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "datasets/input.h"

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

// Configs have always been allowed what a command line is: cluster = sample, lr = .01.
std::string with_bare_values_quoted(const std::string& text) {
  constexpr std::size_t longest_line = 4096;  // std::regex recurses once per character
  static const std::regex token(
      R"re(#.*|"(?:\\.|[^"\\])*"|'[^']*'|^\s*[\w-]+\s*=|([^\s"'#,\[\]][^\s#\]]*))re");
  std::istringstream lines(std::regex_replace(text, std::regex("\r\n?"), "\n"));
  std::string result;
  for (std::string line; getline(lines, line); result += line + '\n') {
    if (line.size() > longest_line) continue;
    const std::vector<std::smatch> tokens(std::sregex_iterator(line.begin(), line.end(), token),
                                          {});
    std::string quoted = line;
    for (auto match = tokens.rbegin(); match != tokens.rend(); ++match) {
      std::string bare = match->str(1);
      bare.erase(bare.find_last_not_of(',') + 1);
      const std::size_t length = bare.size();
      if (bare.find_first_not_of("0123456789_") == std::string::npos) std::erase(bare, '_');
      if (length > 0) quoted.replace(match->position(), length, toml_string(bare));
    }
    line = quoted;
  }
  return result;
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
