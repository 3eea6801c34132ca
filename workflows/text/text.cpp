#include "workflows/text/text.h"

#include <algorithm>

#include "datasets/files/csv.h"
#include "datasets/files/input.h"
#include "engine/files/atomic_file.h"

namespace parsimony {

static void make_utf8(Json& json) {
  if (json.is_string()) json = display_name(json);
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

std::string flag_text(const Json& value) {
  if (!value.is_array()) return value_text(value);
  std::string text;
  for (const Json& item : value) text += (text.empty() ? "" : ",") + value_text(item);
  return text;
}

std::string read_bytes(const std::filesystem::path& path) {
  return parse_file(path, std::size_t{1} << 30, [](std::string text) { return text; });
}

Json read_json(const std::filesystem::path& path) {
  Json json = Json::parse(read_bytes(path), nullptr, false);
  if (!json.is_object()) throw Error("{}: is not a JSON object", path.string());
  return json;
}

std::filesystem::path keep_copy_of(const std::filesystem::path& file) {
  for (int number = 1;; ++number) {
    std::filesystem::path copy =
        file.parent_path() /
        fmt::format("{}-{}{}", file.stem().string(), number, file.extension().string());
    if (exists(symlink_status(copy))) continue;
    write_atomically(copy, read_bytes(file));
    return copy;
  }
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return display_name(text);
}

static std::string csv_cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = with_formula_guard(display_name(value));
  std::ranges::replace_if(
      text,
      [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t' && c != '\n' && c != '\r'; },
      '?');
  if (text.find_first_of("\",;\t\r\n") == std::string::npos && !text.starts_with(' ') &&
      !text.ends_with(' '))
    return text;
  std::string quoted;
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return '"' + quoted + '"';
}

std::string csv_path(const std::string& path) {
  return with_formula_guard(path) == path ? path : "./" + path;
}

std::string csv_file(std::string lines) {
  if (std::ranges::any_of(lines, [](unsigned char c) { return c > 127; }))
    lines.insert(0, byte_order_mark);
  return lines;
}

std::string csv_line(const std::vector<Json>& cells) {
  std::string line;
  for (const Json& cell : cells) line += (&cell == cells.data() ? "" : ",") + csv_cell(cell);
  return line + '\n';
}

}  // namespace parsimony
