// Vectors run along the innermost axis, or along the middle one where the innermost is 1.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "kernels/arithmetic.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

void fill(Context& context, const Fill& op) {
  context.parallel_ranges(op.count, stream_grain, [&](Range range) {
    std::fill_n(op.y + range.begin, range.size(), op.value);
  });
}

template <class T>
void combine(Context& context, const CombineOf<T>& op) {
  const Index run = op.period == 1 ? op.count : op.period;
  context.parallel_ranges(op.count, stream_grain, [&](Range range) {
    for (Index start = range.begin / run * run; start < range.end; start += run) {
      for_each_vector(Range{std::max(start, range.begin), std::min(start + run, range.end)},
                      [&](Index i, auto access) {
                        const Vec a = access.load(op.a + i),
                                  b = op.period == 1 ? splat(*op.b) : access.load(op.b + i - start);
                        put(op.op == Operator::add        ? a + b
                            : op.op == Operator::subtract ? a - b
                                                          : a * b,
                            op.y + i, op.write, access);
                      });
    }
  });
}

template <class T>
void reduce(Context& context, const ReduceOf<T>& op) {
  constexpr Index chunk = 512;  // short sums round less
  const Index middle = op.axes.middle, inner = op.axes.inner;
  context.parallel_for(op.axes.outer, [&](Index outer, int) {
    const T* const x = op.x + outer * middle * inner;
    for_each_vector(inner, [&](Index i, auto access) {
      Vec total = zeros();
      double single = 0;
      for (Index first = 0; first < middle; first += chunk) {
        const Range some{first, std::min(first + chunk, middle)};
        Vec sum = zeros();
        if (inner == 1) {
          for_each_vector(some, [&](Index m, auto along) { sum += along.load(x + m); });
          single += sum_of(sum);
        } else {
          for (Index m = some.begin; m < some.end; ++m) sum += access.load(x + m * inner + i);
          total += sum;
        }
      }
      put((total + splat(static_cast<float>(single))) * splat(op.scale), op.y + outer * inner + i,
          op.write, access);
    });
  });
}

template <class T>
void broadcast(Context& context, const BroadcastOf<T>& op) {
  const Index middle = op.axes.middle, inner = op.axes.inner, run = inner == 1 ? middle : inner;
  context.parallel_for(op.axes.outer, [&](Index outer, int) {
    const T* const x = op.x + outer * inner;
    for (Index start = outer * middle * inner; start < (outer + 1) * middle * inner; start += run) {
      for_each_vector(run, [&](Index i, auto access) {
        put(splat(op.scale) * (inner == 1 ? splat(*x) : access.load(x + i)), op.y + start + i,
            op.write, access);
      });
    }
  });
}

PARSIMONY_BOTH_TYPES(Combine, combine)
PARSIMONY_BOTH_TYPES(Reduce, reduce)
PARSIMONY_BOTH_TYPES(Broadcast, broadcast)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(Fill, fill)
PARSIMONY_DISPATCH_TYPED(Combine, combine)
PARSIMONY_DISPATCH_TYPED(Reduce, reduce)
PARSIMONY_DISPATCH_TYPED(Broadcast, broadcast)
}  // namespace parsimony::cpu
#endif
