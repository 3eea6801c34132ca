// Which images a run holds out. A run stores this, so that it has the same splits whatever its
// files are called later, and on any machine.
#pragma once

#include "datasets/dataset.h"
#include "engine/files/safetensors.h"

namespace parsimony {

struct Division {
  std::vector<std::int64_t> order = {};  // each file's label and checksum, as they were listed
  std::vector<int> test = {};            // places among all the images, if they were drawn
  std::vector<int> validation = {};      // places among the rest, likewise
  // How many more the two draws would have taken, but for --init having learnt from them.
  int passed_for_test = 0, passed_for_validation = 0;
  bool from_fixed_camera = false;

  // Takes the order of a set from which nothing is drawn yet.
  static Division of(const Dataset& set);
  // Puts such a set back in that order, if it has the same images.
  void restore_order(Dataset& set) const;

  static std::optional<Division> load(const TensorFile& checkpoint);
  void store(TensorFile& checkpoint) const;
};

}  // namespace parsimony
