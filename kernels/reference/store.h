// Reference kernels compute in double and round once, here.
#pragma once

#include <vector>

#include "kernels/common.h"

// Defines a typed operation's two `run`s as one function template.
#define PARSIMONY_REFERENCE(Op, kernel)  \
  void run(const Op& op) { kernel(op); } \
  void run(const Op##Of<Bf16>& op) { kernel(op); }

namespace parsimony::reference {

template <class T>
void store(double value, T& to, Write write = Write::overwrite) {
  to = T(static_cast<float>(write == Write::accumulate ? to + value : value));
}

template <class T>
void store(const std::vector<double>& values, T* to, Write write = Write::overwrite) {
  for (std::size_t i = 0; i < values.size(); ++i) store(values[i], to[i], write);
}

}  // namespace parsimony::reference
