// Errors of usage, and text on its way to a terminal or a file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/error.h"

namespace parsimony {

// A mistake in the command line or a config file: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

using Json = nlohmann::ordered_json;

// File names need not be UTF-8, and are then taken as Latin-1.
std::string to_text(Json json, int indent = -1);
// As it would be typed.
std::string value_text(const Json& value);

Json read_json(const std::filesystem::path& path);
std::string read_text(const std::filesystem::path& path);

// UTF-8. Control characters become '?', so that a name cannot steer a terminal or break a line.
std::string printable(std::string text);

// "1 image", "2 images".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// If set, it takes this thread's notes, and the thread shows no progress bars.
inline thread_local std::function<void(const std::string&)> note_taker;

// A line of progress, on stderr.
template <class... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  const std::string line = printable(fmt::format(format, std::forward<Args>(args)...));
  note_taker ? note_taker(line) : fmt::print(stderr, "{}\n", line);
}

// With its line ending. Null is an empty cell, and no text can become a spreadsheet's formula.
std::string csv_line(const std::vector<Json>& cells);
// The same file, by a path that does not start like a formula.
std::string csv_path(const std::string& path);

// The presets, and the pages' style sheets and script, by file name.
std::map<std::string_view, std::string_view> embedded_app_files();

}  // namespace parsimony
