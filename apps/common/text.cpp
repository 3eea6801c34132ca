#include "apps/common/text.h"

#include <algorithm>

#include "datasets/input.h"

namespace parsimony {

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
  return text;
}

}  // namespace parsimony
