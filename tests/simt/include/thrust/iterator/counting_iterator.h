#pragma once

namespace thrust {

template <class T>
using counting_iterator = T;  // NOLINT(readability-identifier-naming)

}  // namespace thrust
