#include "apps/common/text.h"

#include <algorithm>

#include "datasets/input.h"

namespace parsimony {

static void make_utf8(Json& json) {
  if (json.is_string()) json = as_utf8(json);
  if (json.is_structured()) std::for_each(json.begin(), json.end(), make_utf8);
}

std::string to_text(Json json, int indent) {
  make_utf8(json);
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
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

}  // namespace parsimony
