// Version 1's configs could hold what a command line does, which is not TOML: cluster = sample, lr
// = .01.
#include <regex>
#include <sstream>

#include "apps/settings/toml.h"

namespace parsimony {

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

}  // namespace parsimony
