#include "models/features/feature_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <utility>

#include "datasets/files/input.h"
#include "engine/files/hash.h"

namespace parsimony {

// Also for a folder that is there already.
static void make_private(const std::filesystem::path& folder) {
  std::error_code failed;
  create_directories(folder, failed);
  permissions(folder, std::filesystem::perms::owner_all, failed);
}

FeatureFile::FeatureFile(std::filesystem::path path, std::size_t width, bool has_sketches)
    : path_(std::move(path)), width_(width), sketch_bytes_(has_sketches ? sizeof(Sketch) : 0) {}

// A check of the rest, the key, the values and the sketch.
std::size_t FeatureFile::record_bytes() const {
  return sizeof(std::uint64_t) + sizeof(ContentHash) + width_ * sizeof(float) + sketch_bytes_;
}

void FeatureFile::read(const Visit& visit) const {
  std::ifstream file(path_, std::ios::binary);
  std::vector<float> values(width_);
  Sketch sketch{};
  for (std::string record(record_bytes(), '\0'); file.read(record.data(), std::ssize(record));) {
    Cursor cursor(record);
    if (const auto check = cursor.little_endian<std::uint64_t>();
        check != stable_hash(cursor.rest()))
      continue;
    const auto key = cursor.little_endian<ContentHash>();
    cursor.take(width_ * sizeof(float))
        .copy(reinterpret_cast<char*>(values.data()), width_ * sizeof(float));
    cursor.rest().copy(reinterpret_cast<char*>(&sketch), sketch_bytes_);
    visit(key, values, sketch_bytes_ > 0 ? &sketch : nullptr);
  }
}

void FeatureFile::add(ContentHash key, std::span<const float> values, const Sketch* sketch) {
  std::string record(reinterpret_cast<const char*>(&key), sizeof key);
  record.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  if (sketch_bytes_ > 0) record.append(reinterpret_cast<const char*>(sketch), sketch_bytes_);
  const std::uint64_t check = stable_hash(record);
  pending_.append(reinterpret_cast<const char*>(&check), sizeof check).append(record);
}

void FeatureFile::flush() {
  std::string records = std::exchange(pending_, {});
  make_private(path_.parent_path());
  const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return;
  if (const std::size_t torn = lseek(file, 0, SEEK_END) % record_bytes(); torn != 0)
    records.insert(0, record_bytes() - torn, 0);
  [[maybe_unused]] const ssize_t written = write(file, records.data(), records.size());
  close(file);
}

}  // namespace parsimony
