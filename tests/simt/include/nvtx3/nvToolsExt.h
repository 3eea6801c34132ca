// The emulator has no profiler to tell.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): these are NVTX's names
inline void nvtxRangePushA(const char*) {}
inline void nvtxRangePop() {}
// NOLINTEND(readability-identifier-naming)
