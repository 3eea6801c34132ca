// Files that show the same picture, confirmed on their pixels.
#pragma once

#include "datasets/dataset.h"
#include "datasets/files/in_parallel.h"

namespace parsimony {

// Sets of them, from the largest. The first of a set has the most pixels, and each of the others
// was compared with that very one. `hints` are more pairs to try, such as neighbours by their
// features.
std::vector<std::vector<int>> find_duplicates(const Images& images,
                                              std::vector<std::pair<int, int>> hints,
                                              const Workers& workers = {});

}  // namespace parsimony
