#include "engine/files/shared_bytes.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>

#include "engine/error.h"

namespace parsimony {

SharedBytes SharedBytes::of_file(const std::filesystem::path& path) {
  if (std::error_code unknown; exists(path, unknown) && !is_regular_file(path))
    throw Error("is not a file");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  struct stat about {};
  if (!file || fstat(fileno(file.get()), &about) != 0)
    throw Error("cannot be opened: {}", std::strerror(errno));
  const auto size = static_cast<std::size_t>(about.st_size);
  if (size == 0) return {};
  void* const first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (first == MAP_FAILED) throw Error("cannot be read into memory: {}", std::strerror(errno));
  return {{static_cast<const char*>(first), size},
          std::shared_ptr<void>(first, [size](void* mapped) { munmap(mapped, size); })};
}

}  // namespace parsimony
