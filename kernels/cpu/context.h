// What a CPU kernel works with: threads and scratch memory.
#pragma once

#include "kernels/candidates.h"
#include "kernels/workspace.h"

namespace parsimony::cpu {

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

// Part number `part` of 0..count-1 cut into `parts` nearly equal ranges.
inline Range split(Index count, Index parts, Index part) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Whether one instruction adds four products of bytes, on vectors of the width that is in use.
bool has_vnni();

class Context : public Workspace {
 public:
  explicit Context(const BackendOptions& options);

  int threads() const { return threads_; }
  ConvProvider conv() const { return conv_; }
  Chooser chooser;

  // Calls body(item, thread) for each item. Items go to whichever thread is free, so `thread` may
  // select scratch memory but must not affect a result.
  template <class Body>
  void parallel_for(Index items, const Body& body) const {
    spread(items, &body, [](const void* closure, Index item, int thread) {
      (*static_cast<const Body*>(closure))(item, thread);
    });
  }

  // Calls body(range) on consecutive ranges of at most `grain` that cover 0..count-1.
  template <class Body>
  void parallel_ranges(Index count, Index grain, const Body& body) const {
    parallel_for(ceil_div(count, grain), [&](Index item, int) {
      body(Range{item * grain, std::min(count, (item + 1) * grain)});
    });
  }

  // The sum of body(range) over such ranges, added in order.
  template <class Body>
  double parallel_sum(Index count, Index grain, const Body& body) {
    const Index items = ceil_div(count, grain);
    const Scratch<double> sums(*this, items);
    parallel_ranges(count, grain, [&](Range range) { sums[range.begin / grain] = body(range); });
    double total = 0;
    for (Index item = 0; item < items; ++item) total += sums[item];
    return total;
  }

 private:
  void spread(Index items, const void* closure, void (*call)(const void*, Index, int)) const;

  int threads_;
  ConvProvider conv_;
};

// One scratch array per thread (or per part of a sum), each on cache lines of its own.
class ThreadScratch {
 public:
  ThreadScratch(Context& context, Index count)
      : stride_(round_up<Index>(count, 16)), memory_(context, stride_ * context.threads()) {}
  float* operator[](Index thread) const { return memory_.data() + thread * stride_; }

 private:
  Index stride_;
  Scratch<float> memory_;
};

// Elements per work item for kernels that only stream memory.
inline constexpr Index stream_grain = 16384;

}  // namespace parsimony::cpu
