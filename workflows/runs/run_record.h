// What a checkpoint says about its data, so that a run can be used and resumed without doubt.
#pragma once

#include <set>

#include "workflows/runs/migration.h"

namespace parsimony {

struct RunRecord {
  Shape image;
  Preprocessing preprocessing;
  std::vector<std::string> classes;
  std::set<std::string> seen_classes;  // in this run's training, or in that of its --init
  std::string fingerprint;
  Json identity = {};  // see Data's
  Migration migration = {};
  std::vector<int> guesses = {};  // --spread's, for the images without labels

  static RunRecord of(const Data& data, Preprocessing preprocessing, const TensorFile* init);
  static RunRecord load(const TensorFile& checkpoint);
  void identify(const Data& data);
  void store(TensorFile& checkpoint) const;
};

}  // namespace parsimony
