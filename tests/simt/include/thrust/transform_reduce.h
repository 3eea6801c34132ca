// Over a range of integers.
#pragma once

#include "thrust/system/cuda/execution_policy.h"

namespace thrust {

template <class Transform, class T, class Reduce>
T transform_reduce(cuda::Policy, int first, int last, Transform transform, T result,
                   Reduce reduce) {
  if (simt::capturing()) simt::fail("Thrust waits for the device, which a capture forbids");
  simt::enqueue([&] {
    for (int i = last; i-- > first;) result = reduce(result, transform(i));  // no order is promised
  });
  return result;
}

}  // namespace thrust
