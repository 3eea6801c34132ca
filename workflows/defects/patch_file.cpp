#include "workflows/defects/patch_file.h"

#include <unistd.h>

#include <cstring>

#include "engine/error.h"
#include "engine/files/atomic_file.h"

namespace parsimony {

PatchFile::PatchFile(std::filesystem::path folder, int dim)
    : folder_(std::move(folder)), dim_(dim) {
  std::string name = folder_ / fmt::format("{}XXXXXX", AtomicFile::partial_prefix);
  descriptor_ = mkstemp(name.data());
  if (descriptor_ < 0)
    throw Error("cannot write to {}: {}", folder_.string(), std::strerror(errno));
  unlink(name.c_str());
}

PatchFile::~PatchFile() { close(descriptor_); }

void PatchFile::append(const Points& patches) {
  const std::vector<Bf16> narrow(patches.values.begin(), patches.values.end());
  write_all(descriptor_,
            {reinterpret_cast<const char*>(narrow.data()), sizeof(Bf16) * narrow.size()},
            "the images' patches to " + folder_.string());
}

Points PatchFile::select(std::span<const int> numbers) const {
  constexpr Index longest_read = 256;
  Points patches = Points::zeros(std::ssize(numbers), dim_);
  std::vector<Bf16> narrow(longest_read * dim_);
  const Index patch_bytes = Index{sizeof(Bf16)} * dim_;
  for (Index first = 0, count = 0; first < std::ssize(numbers); first += count) {
    count = 1;
    while (count < longest_read && first + count < std::ssize(numbers) &&
           numbers[first + count] == numbers[first] + count)
      ++count;
    if (pread(descriptor_, narrow.data(), count * patch_bytes, numbers[first] * patch_bytes) !=
        count * patch_bytes)
      throw Error("cannot read the images' patches back from {}", folder_.string());
    float* const to = patches[first].data();
#pragma omp simd
    for (Index i = 0; i < count * dim_; ++i) to[i] = narrow[i];
  }
  return patches;
}

}  // namespace parsimony
