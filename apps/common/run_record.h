// What a checkpoint says about its data, so that a run can be used and resumed without doubt.
#pragma once

#include <set>

#include "apps/common/data.h"
#include "engine/files/safetensors.h"

namespace parsimony {

struct RunRecord {
  Shape image;
  Preprocessing preprocessing;
  std::vector<std::string> classes;
  std::set<std::string> seen_classes;  // in this run's training, or in that of its --init
  std::string fingerprint;
  Json identity = {};         // null if version 1 wrote the checkpoint
  bool as_version_1 = false;  // how the run reads its files

  static RunRecord of(const Data& data, Preprocessing preprocessing, const TensorFile* init);
  static RunRecord load(const TensorFile& checkpoint);
  void identify(const Data& data);
  void store(TensorFile& checkpoint) const;
};

}  // namespace parsimony
