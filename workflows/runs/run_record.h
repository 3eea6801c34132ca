// What a checkpoint says about its data, so that a run can be used and resumed without doubt.
#pragma once

#include <set>

#include "workflows/runs/learning.h"
#include "workflows/runs/migration.h"

namespace parsimony {

// What --spread made of the images without labels.
struct Guesses {
  std::vector<int> labels = {};  // -1: unknown
  int checked = 0, right = 0;    // of the images that were drawn at random

  int unknown() const { return static_cast<int>(std::ranges::count(labels, -1)); }
};

struct RunRecord {
  Shape image;
  Preprocessing preprocessing;
  std::vector<std::string> classes;
  std::set<std::string> seen_classes;  // in this run's training, or in that of its --init
  std::string fingerprint;
  Json identity = {};  // see Data's
  Migration migration = {};
  Guesses guesses = {};
  Learning learnt = {};
  std::optional<Division> division = std::nullopt;
  std::string init_digest = {};

  static RunRecord of(const Data& data, Preprocessing preprocessing, const TensorFile* init);
  static RunRecord load(const TensorFile& checkpoint);
  // Also adds the images to those learnt from, unless the run takes no step.
  void identify(const Data& data, const Settings& settings);
  // With which the run's images were decoded: 0 if it met no 16-bit file.
  int bit_depth() const;
  void store(TensorFile& checkpoint) const;
};

}  // namespace parsimony
