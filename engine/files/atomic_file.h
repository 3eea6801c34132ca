// A file that appears whole or not at all, even after a crash, a power cut or a full disk.
#pragma once

#include <filesystem>
#include <string_view>

namespace parsimony {

class AtomicFile {
 public:
  // How the name of an unfinished one starts. Only a crash leaves such a file.
  static constexpr std::string_view partial_prefix = ".parsimony-partial-";

  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  // Without commit(), whatever was at the path stays.
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();
  // Gives it another name in the same folder, unless something has that name already.
  bool commit_as_new(const std::filesystem::path& path);

 private:
  std::filesystem::path path_, partial_;
  int descriptor_;
};

void write_atomically(const std::filesystem::path& path, std::string_view bytes);

// Throws, naming the file, unless every byte reaches the descriptor.
void write_all(int descriptor, std::string_view bytes, const std::filesystem::path& path);

}  // namespace parsimony
