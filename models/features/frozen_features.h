// What a model's frozen part makes of images. Small outputs are cached in a file, by
// the weights and by each image's contents, so no command computes them a second time.
#pragma once

#include "models/features/features.h"

namespace parsimony {

class FrozenFeatures {
 public:
  struct Options {
    bool writes_cache = true;
    int threads = 0;
  };

  // The model must have its weights by the first call of compute(), and keep them.
  FrozenFeatures(const Model& model, int node, Preprocessing preprocessing, Options options);

  // What is learnt about a file on the way.
  struct Seen {
    const Sketch* sketch = nullptr;
    ContentHash hash = {};  // if it was read
  };
  // Calls take(image, its values, that) in no fixed order. Files that
  // `images` only lists are decoded if they are needed. With `problems`, one that cannot be is left
  // out and gets a line there.
  using Take = std::function<void(int image, std::span<const float> values, const Seen&)>;
  void compute(const Images& images, const Take& take,
               std::vector<std::string>* problems = nullptr) const;
  // A row for each image. With `problems`, those that cannot be decoded are also taken from
  // `images`, and the others get their sketches and hashes.
  Points of(const Images& images) const;
  Points of(Images& images, std::vector<std::string>& problems) const;

  // False if a sample of many files shows them to be new. Hashing them all beforehand would then
  // find nothing in the cache, and only read them twice.
  bool may_know(const Images& images) const;
  bool are_cached() const;
  // Has `set`, which holds `images`, start from these values, unless they would take too much
  // memory.
  void cache_in(ImageSet& set, const Images& images) const;

 private:
  std::filesystem::path cache_file(const Images& images) const;
  Images decoded(const Images& images, std::span<const int> some,
                 std::vector<std::string>* problems) const;
  Points computed(const Images& part) const;

  const Model& model_;
  int node_;
  Index width_;
  Preprocessing preprocessing_;
  Options options_;
  // The layers and the hashes of their weights, once they are needed. Copies share them.
  std::shared_ptr<std::string> layers_ = std::make_shared<std::string>();
};

}  // namespace parsimony
