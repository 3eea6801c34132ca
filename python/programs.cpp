// The wheel's one executable: `parsimony-programs group --data photos` is parsimony-group. In a
// build with CUDA it is also the checker of the Python module's kernels (kernels/gate/checker.h).
#include <cstdio>
#include <map>
#include <string_view>

using Program = int(int argc, char** argv);
// Each is the `main` of a file in apps/programs, which the build has renamed.
extern "C" Program autoencoder_program, classify_program, defects_program, group_program,
    inspect_program, kmeans_program, zeroshot_program;

int main(int argc, char** argv) {
  const std::map<std::string_view, Program*> programs = {
      {"autoencoder", autoencoder_program}, {"classify", classify_program},
      {"defects", defects_program},         {"group", group_program},
      {"inspect", inspect_program},         {"kmeans", kmeans_program},
      {"zeroshot", zeroshot_program}};
  if (const auto named = programs.find(argc > 1 ? argv[1] : ""); named != programs.end())
    return named->second(argc - 1, argv + 1);
  std::fputs("parsimony-programs: the first argument must name a program, such as group\n", stderr);
  return 2;
}
