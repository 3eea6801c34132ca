// Text on its way to a file or a terminal.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/monitor.h"

namespace parsimony {

using Json = nlohmann::ordered_json;

// Its strings may be file names: see display_name.
std::string to_text(Json json, int indent = -1);
// For a reader.
std::string value_text(const Json& value);
// As it would be typed after a flag.
std::string flag_text(const Json& value);

Json read_json(const std::filesystem::path& path);
std::string read_bytes(const std::filesystem::path& path);

// Copies NAME.csv to the first free NAME-1.csv, NAME-2.csv and so on, and returns that.
std::filesystem::path keep_copy_of(const std::filesystem::path& file);

// UTF-8. Control characters become '?', so that a name cannot steer a terminal or break a line.
std::string printable(std::string text);

// With its line ending. Null is an empty cell, and no text can become a spreadsheet's formula.
std::string csv_line(const std::vector<Json>& cells);
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
// A whole table as a file. Excel reads letters beyond ASCII rightly only after a byte-order mark.
std::string csv_file(std::string lines);
// The same file, by a path that does not start like a formula.
std::string csv_path(const std::string& path);

// The presets, and the pages' templates, by file name.
std::map<std::string_view, std::string_view> embedded_workflow_files();

}  // namespace parsimony
