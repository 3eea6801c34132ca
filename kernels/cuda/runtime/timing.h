// The GPU's own clock.
#pragma once

#include "kernels/cuda/context.h"

namespace parsimony::cuda {

// The seconds that a stream spends on what `work` queues on it.
inline double seconds_on(cudaStream_t stream, const std::function<void()>& work) {
  const auto mark = [&] {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    Owned<cudaEvent_t, cudaEventDestroy> owned(event);
    check(cudaEventRecord(event, stream), "recording an event");
    return owned;
  };
  const auto start = mark();
  work();
  const auto stop = mark();
  check(cudaEventSynchronize(stop.get()), "waiting for the GPU");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading an event");
  return milliseconds / 1e3;
}

}  // namespace parsimony::cuda
