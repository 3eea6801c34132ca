// Every program that links the library is its own checker (kernels/gate/checker.h), so the two are
// always of one build. The linker's --wrap=main puts this before the program's `main`.
#include <string_view>

#include "kernels/cuda/context.h"
#include "kernels/gate/checker.h"

// NOLINTBEGIN(readability-identifier-naming): these are the linker's names
extern "C" int __real_main(int argc, char** argv, char** environment);

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  using namespace parsimony;
  constexpr const char* flag = "--parsimony-checker";
  if (argc == 2 && std::string_view(argv[1]) == flag) {
    return cuda::Context::serve_checks(
        [](const BackendOptions& options) { return std::make_unique<cuda::Context>(options); });
  }
  checker_command() = {"/proc/self/exe", flag};
  return __real_main(argc, argv, environment);
}
// NOLINTEND(readability-identifier-naming)
