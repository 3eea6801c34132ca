// The cache of one network's features, by each image's contents.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "datasets/files/contents.h"
#include "datasets/likeness/sketch.h"

namespace parsimony {

// Records are only appended, a whole write at a time, so processes may share the file. A damaged
// one fails its check and is computed again. Only the owner may read it, since it shows what the
// images are.
class FeatureFile {
 public:
  // The records of files have their sketches too, so that no command decodes them again for that.
  FeatureFile(std::filesystem::path path, std::size_t width, bool has_sketches);

  using Visit =
      std::function<void(ContentHash key, std::span<const float> values, const Sketch* sketch)>;
  void read(const Visit& visit) const;
  void add(ContentHash key, std::span<const float> values, const Sketch* sketch);
  // A failure costs only time.
  void flush();

 private:
  std::size_t record_bytes() const;

  std::filesystem::path path_;
  std::size_t width_, sketch_bytes_;
  std::string pending_;
};

}  // namespace parsimony
