// Patches on disk, in bfloat16, so that k-means can read them again without the network. The file
// has no name, so it is gone however the process ends.
#pragma once

#include <filesystem>

#include "engine/clustering/points.h"

namespace parsimony {

class PatchFile {
 public:
  PatchFile(std::filesystem::path folder, int dim);
  PatchFile(const PatchFile&) = delete;
  PatchFile& operator=(const PatchFile&) = delete;
  ~PatchFile();

  void append(const Points& patches);
  Points select(std::span<const int> numbers) const;

 private:
  std::filesystem::path folder_;
  int dim_, descriptor_;
};

}  // namespace parsimony
