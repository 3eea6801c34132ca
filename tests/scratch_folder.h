// A folder that lasts as long as a test.
#pragma once

#include <filesystem>
#include <random>

namespace parsimony {

struct ScratchFolder {
  std::filesystem::path path = std::filesystem::temp_directory_path() /
                               ("parsimony-test-" + std::to_string(std::random_device{}()));

  ScratchFolder() { create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    remove_all(path, ignored);
  }
};

}  // namespace parsimony
