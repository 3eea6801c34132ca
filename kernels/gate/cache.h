// Where verdicts, measurements and features are kept, and the name of the code that they hold for.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace parsimony {

// $XDG_CACHE_HOME/parsimony, or ~/.cache/parsimony. Empty if neither variable is set.
inline std::filesystem::path user_cache() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "parsimony"}, std::pair{"HOME", ".cache/parsimony"}}) {
    if (const char* value = std::getenv(variable); value && *value != 0)
      return std::filesystem::path(value) / below;
  }
  return {};
}

// A hash of the kernels' sources, their compilers' versions and their architectures.
const char* kernel_build();

}  // namespace parsimony
