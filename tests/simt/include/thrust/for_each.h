// Over a range of integers.
#pragma once

#include "thrust/system/cuda/execution_policy.h"

namespace thrust {

template <class Body>
void for_each_n(cuda::Policy, int first, int count, Body body) {
  simt::enqueue([=] {
    for (int i = first + count; i-- > first;) body(i);  // no order is promised
  });
}

}  // namespace thrust
