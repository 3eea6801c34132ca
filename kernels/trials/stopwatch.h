// Timing one operation on a back end.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/backend.h"

namespace parsimony {

// An operation that has run before, and its best time so far.
class Stopwatch {
 public:
  // A short one is replayed many times over, as a step's graph would: on a GPU, one launch from the
  // host would measure mostly the host.
  Stopwatch(Backend& backend, const AnyOperation& operation)
      : backend_(backend), work_([&backend, operation] { backend.submit(operation); }) {
    if (time_again() > 1e-3) return;
    const int repeats = static_cast<int>(std::clamp(5e-4 / seconds_, 2.0, 20.0));
    try {
      work_ = backend.capture([&] {
        for (int i = 0; i < repeats; ++i) backend.submit(operation);
      });
    } catch (const CopyInCapture&) {
      return;  // some of it has been left to the CPU
    }
    repeats_ = repeats;
    work_();
    time_again();
  }

  // Returns what that took in all.
  double time_again() {
    const double spent = backend_.time(work_);
    seconds_ = std::min(seconds_, spent / repeats_);
    return spent;
  }
  double seconds() const { return seconds_; }

 private:
  Backend& backend_;
  Backend::Work work_;
  int repeats_ = 1;
  double seconds_ = INFINITY;
};

}  // namespace parsimony
