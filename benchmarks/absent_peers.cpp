// For a build without a CUDA toolkit.
#include "benchmarks/bench.h"

namespace parsimony::bench {

std::vector<Implementation> peers_for(Device&, const AnyOperation&) { return {}; }

}  // namespace parsimony::bench
