// The images that a run and its ancestors learnt from, which no score of it may count.
#pragma once

#include "datasets/families.h"
#include "engine/files/safetensors.h"

namespace parsimony {

// A checkpoint has only their hashes and slopes, since people pass checkpoints on. Their sketches,
// which can be looked at, are in a file beside it.
struct Learning {
  KnownImages labelled = {}, unlabelled = {};

  KnownImages all() const;

  static Learning load(const TensorFile& checkpoint);
  void store(TensorFile& checkpoint) const;
  // Of the images that the hashes name, if the file is there.
  void load_sketches(const std::filesystem::path& file);
  void write_sketches(const std::filesystem::path& file) const;
};

}  // namespace parsimony
