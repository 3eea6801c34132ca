#include "apps/common/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "datasets/input.h"

namespace parsimony {
namespace {

// CLI11's reader would do, but it cuts a quoted path at '#' and splits it at ','.
class TomlReader {
 public:
  explicit TomlReader(std::string_view text) : text_(text) {
    if (text.starts_with("\xEF\xBB\xBF")) at_ = 3;
  }

  int line() const {
    return 1 + static_cast<int>(std::count(text_.begin(), text_.begin() + at_, '\n'));
  }

  // Skips blank lines and comments, and says whether anything follows.
  bool more() {
    for (skip(" \t\r\n"); next() == '#'; skip(" \t\r\n")) until("\r\n");
    return at_ < text_.size();
  }

  std::string name() {
    if (next() == '[') throw Error("settings stand at the top level, not under a [section]");
    std::string result = until(" \t=\r\n");
    skip(" \t");
    if (!take('=')) throw Error("'{:.60}' should be followed by = and a value", result);
    std::ranges::replace(result, '_', '-');
    return result;
  }

  // An array's items come back with commas between them.
  std::string value() {
    skip(" \t");
    std::string result = take('[') ? array() : scalar(" \t#\r\n");
    skip(" \t");
    if (!until("#\r\n").empty())
      throw Error("there is more after the value; put text in quotes and lists in [ ]");
    return result;
  }

 private:
  char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool take(char c) { return next() == c && ++at_ > 0; }
  void skip(const char* characters) {
    at_ = std::min(text_.find_first_not_of(characters, at_), text_.size());
  }
  std::string until(const char* characters) {
    const std::size_t start =
        std::exchange(at_, std::min(text_.find_first_of(characters, at_), text_.size()));
    return std::string(text_.substr(start, at_ - start));
  }

  std::string array() {
    std::string items;
    while (more() && next() != ']') items += take(',') ? "," : scalar(" \t#\r\n,]") + " ";
    if (!take(']')) throw Error("a [ is not closed");
    return items;
  }

  std::string scalar(const char* ends) {
    const char quote = next();
    if (!take('"') && !take('\'')) {
      std::string bare = until(ends);
      if (bare.empty()) throw Error("the value is missing");
      if (bare.find_first_not_of("0123456789_") == std::string::npos) std::erase(bare, '_');
      return bare;
    }
    std::string result = until(quote == '"' ? "\"\\\r\n" : "'\r\n");
    for (; next() == '\\'; result += until("\"\\\r\n")) {
      const std::string escape(text_.substr(at_, text_.substr(at_).starts_with("\\u") ? 6 : 2));
      const Json character = Json::parse('"' + escape + '"', nullptr, false);
      if (!character.is_string())
        throw Error("{} is not an escape; use single quotes for text with backslashes", escape);
      result += character.get<std::string>();
      at_ += escape.size();
    }
    if (!take(quote)) throw Error("a quote is not closed");
    return result;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

// Bytes that are not UTF-8 pass through, so that any path comes back as it was.
std::string quoted(const std::string& text) {
  std::string result;
  for (const unsigned char c : text) {
    result += c < ' ' || c == 127
                  ? fmt::format("\\u{:04x}", c)
                  : fmt::format("{}{:c}", c == '"' || c == '\\' ? "\\" : "", static_cast<char>(c));
  }
  return '"' + result + '"';
}

}  // namespace

Assignments parse_config(std::string_view text, const std::string& source) {
  if (text.find('\0') != std::string_view::npos)
    throw UsageError("{}: is not UTF-8 text; if it is UTF-16, save it as UTF-8", source);
  Assignments assignments;
  std::set<std::string> seen;
  for (TomlReader reader(text); reader.more();) {
    const std::string place = fmt::format("{}, line {}", source, reader.line());
    try {
      const std::string name = reader.name(), value = reader.value();
      if (!seen.insert(name).second) throw Error("{} is set twice", name);
      if (name == "preset") {
        const Assignments inherited = preset(value);
        assignments.insert(assignments.begin(), inherited.begin(), inherited.end());
      } else if (name == "no-shuffle" && (value == "true" || value == "false")) {
        assignments.push_back({"shuffle", value == "true" ? "false" : "true", place});
      } else {
        with_assignments({}, {assignments.emplace_back(Assignment{name, value, place})});
      }
    } catch (const Error& error) {
      const std::string_view reason = error.what();
      throw reason.starts_with(place) ? UsageError("{}", reason)
                                      : UsageError("{}: {}", place, reason);
    }
  }
  return assignments;
}

Assignments read_config(const std::filesystem::path& path) {
  return parse_config(naming(path, [&] { return read_whole(path, 1 << 18); }), path.string());
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const auto& [file, text] : embedded_app_files()) {
    if (file.ends_with(".toml")) names.emplace_back(file.substr(0, file.rfind('.')));
  }
  return names;
}

Assignments preset(const std::string& names) {
  const auto files = embedded_app_files();
  Assignments assignments;
  for (const std::string& name : comma_separated(names)) {
    const auto file = files.find(name + ".toml");
    if (file == files.end())
      throw UsageError("there is no preset '{}'; the presets are {}", name,
                       fmt::join(preset_names(), ", "));
    std::ranges::copy(parse_config(file->second, "preset " + name),
                      std::back_inserter(assignments));
  }
  return assignments;
}

Settings resolve_settings(const std::string& model, const Assignments& assignments) {
  Settings start;
  start.model = model;
  const Settings recipe =
      with_assignments(start, preset(with_assignments(start, assignments).model));
  return with_assignments(recipe, assignments);
}

std::string to_toml(const Settings& settings) {
  std::string text, group;
  for (const Setting& setting : all_settings()) {
    if (setting.name == "out") continue;
    if (std::exchange(group, setting.group) != setting.group)
      text += fmt::format("{}# {}\n", text.empty() ? "" : "\n", group);
    const Json value = setting.get(settings);
    text +=
        fmt::format("{} = {}\n", setting.name,
                    value.is_string() ? quoted(value.get_ref<const std::string&>()) : value.dump());
  }
  return text;
}

}  // namespace parsimony
