// First centres for k-means, by Ward's method on a sample. k-means++ reads all the rows once for
// each centre, where this takes about as long as two or three iterations, however large K is.
#pragma once

#include "engine/clustering/row_source.h"

namespace parsimony {

// The rows that it holds at once, on average.
inline Index rows_for_seeds(int count, int k) {
  return std::min<Index>(count, std::max<Index>(Index{10} * k, 2048));
}

// The same for any number of threads or processes. The merging is done on the CPU.
Points ward_seeds(Device& device, const RowSource& rows, int k, std::uint64_t seed);

}  // namespace parsimony
