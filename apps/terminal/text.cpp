#include "apps/terminal/text.h"

#include <algorithm>

#include "datasets/files/input.h"

namespace parsimony {

static void make_utf8(Json& json) {
  if (json.is_string()) json = as_utf8(json);
  if (json.is_structured()) std::for_each(json.begin(), json.end(), make_utf8);
}

std::string to_text(Json json, int indent) {
  make_utf8(json);
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string value_text(const Json& value) {
  if (value.is_array() && value.size() == 1) return value_text(value[0]);
  return value.is_string()         ? value.get<std::string>()
         : value.is_number_float() ? fmt::format("{}", value.get<double>())
                                   : value.dump();
}

std::string read_text(const std::filesystem::path& path) {
  return parse_file(path, std::size_t{1} << 30, [](std::string text) { return text; });
}

Json read_json(const std::filesystem::path& path) {
  Json json = Json::parse(read_text(path), nullptr, false);
  if (!json.is_object()) throw Error("{}: is not a JSON object", path.string());
  return json;
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return as_utf8(text);
}

// A spreadsheet would run a cell that starts like a formula, so such a cell gets an apostrophe.
static std::string csv_cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = printable(value);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted;
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return '"' + quoted + '"';
}

std::string csv_line(const std::vector<Json>& cells) {
  std::string line;
  for (const Json& cell : cells) line += (&cell == cells.data() ? "" : ",") + csv_cell(cell);
  return line + '\n';
}

}  // namespace parsimony
