// The emulator has no profiler, but plants its faults by these names.
#pragma once

#include "tests/simt/simt.h"

// NOLINTBEGIN(readability-identifier-naming): these are NVTX's names
inline void nvtxRangePushA(const char* name) { simt::ranges.emplace_back(name); }
inline void nvtxRangePop() { simt::ranges.pop_back(); }
// NOLINTEND(readability-identifier-naming)
