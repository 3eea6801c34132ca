#include <unistd.h>

#include <fstream>

#include "kernels/host_memory.h"
#include "tests/support.h"

namespace parsimony {

TEST_CASE("the lowest memory limit on the way to a process's control group counts") {
  const auto root =
      std::filesystem::temp_directory_path() / ("parsimony-" + std::to_string(getpid()));
  const auto write = [&](const char* file, const char* text) {
    create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  CHECK(cgroup_memory_limit(root) == SIZE_MAX);
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(cgroup_memory_limit(root) == 5000);
  write("proc/self/cgroup", "3:cpu:/other\n4:memory:/docker/unseen\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
  CHECK(cgroup_memory_limit(root) == 700);
  remove_all(root);
}

}  // namespace parsimony
