// Families of images that a score must not part: copies, links, and the shots of a burst.
#pragma once

#include "datasets/likeness/sketch.h"
#include "datasets/splits.h"

namespace parsimony {

// Images that are remembered without their files.
struct KnownImages {
  std::vector<std::uint64_t> keys = {};  // hashes of their bytes and of their pixels, sorted
  // Of those that came from files. Of the second kind, only a copy counts as the same image.
  std::vector<Sketch> sketches = {}, from_fixed_camera = {};
  std::vector<Slopes> slopes = {};  // of the first kind. They stand in for sketches that are lost

  void add(const Images& images);
  void add(const KnownImages& others);
  // Holds out the images that are among these, or are of the family of one.
  Partition cover(const Images& images) const;
};

// The family of every image that is related to one that was learnt from.
inline constexpr int learnt_family = -1;

// Numbers the families across all of `parts`. Images from arrays are related only by equal pixels.
// Where nearly whole classes would be single families, looking alike is the nature of the set, as
// under an inspection camera. Then only copies are families.
void find_families(const std::vector<Images*>& parts, const KnownImages& learnt = {});

}  // namespace parsimony
