#include "engine/files/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "engine/error.h"

namespace parsimony {
namespace {

[[noreturn]] void cannot_write(const std::filesystem::path& path) {
  throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace

void write_all(int descriptor, std::string_view bytes, const std::filesystem::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) cannot_write(path);
    if (written > 0) bytes.remove_prefix(written);
  }
}

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  // The rename would put a plain file in the place of /dev/stdout or a pipe.
  if (exists(path_) && !is_regular_file(path_))
    throw Error("cannot write {}: it is not a plain file", path_.string());
  // mkstemp would leave a file that only its owner can read.
  partial_ = path_.parent_path() / fmt::format("{}{:08x}", partial_prefix, std::random_device()());
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) cannot_write(path_);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  unlink(partial_.c_str());
}

void AtomicFile::write(std::string_view bytes) { write_all(descriptor_, bytes, path_); }

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) cannot_write(path_);
  // The new name is durable only once its folder is.
  const int folder =
      open(absolute(path_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  fsync(folder);
  close(folder);
}

bool AtomicFile::commit_as_new(const std::filesystem::path& path) {
  if (fsync(descriptor_) != 0) cannot_write(path);
  // A network's disk may know only the second way, and a camera's card only the first.
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0 ||
      (errno == EINVAL && link(partial_.c_str(), path.c_str()) == 0))
    return true;
  if (errno != EEXIST) cannot_write(path);
  return false;
}

void write_atomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace parsimony
