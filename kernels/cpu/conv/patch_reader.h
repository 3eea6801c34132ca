// Gathers patches into the lines of a packed product, and widens their values where it must.
#if defined(PARSIMONY_CPU_PATCH_READER_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_PATCH_READER_H
#undef PARSIMONY_CPU_PATCH_READER_H
#else
#define PARSIMONY_CPU_PATCH_READER_H
#endif

#include "kernels/cpu/conv/patches.h"
#include "kernels/cpu/packed_product.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

// The factors in one word.
template <class Factor>
constexpr int per_word = sizeof(float) / sizeof(Factor);

template <class Factor>
int steps_for(Index depth, Factors factors) {
  return round_up(ceil_div(static_cast<int>(depth), per_word<Factor>), step_multiple(factors));
}

template <class T, class To>
HWY_INLINE void move(const T* from, int count, To* to) {
  if constexpr (is_bf16<To>) {
    const hn::ScalableTag<std::uint16_t> shorts;
    constexpr int step = hn::MaxLanes(shorts);
    int i = 0;
    for (; i + step <= count; i += step)
      hn::StoreU(hn::LoadU(shorts, &from[i].bits), shorts, &to[i].bits);
    if (HWY_MEM_OPS_MIGHT_FAULT) return void(std::copy(from + i, from + count, to + i));
    const auto rest = hn::FirstN(shorts, count - i);
    if (i < count)
      hn::BlendedStore(hn::MaskedLoad(rest, shorts, &from[i].bits), rest, shorts, &to[i].bits);
  } else {
    copy(from, count, to);
  }
}

// Some taps of one group's patches, from one line on.
template <class T>
class PatchReader {
 public:
  PatchReader(const PatchMatrix& matrix, const T* images, Index group, Index line, Range taps)
      : matrix_(matrix),
        images_(images + group * matrix.group_channels),
        runs_(matrix.runs_of(taps)),
        at_(matrix.position(line)) {}

  template <class To>
  HWY_INLINE void read_line(To* to) {
    const PatchMatrix::Window window = next_window();
    for (const PatchMatrix::Run run : runs_) {
      const Index first = window.corner + run.offset;
      if (window.whole) {
        move(images_ + first, run.end - run.begin, to + run.place);
        continue;
      }
      const Range part = matrix_.inside(window, run);
      if (part.size() < run.end - run.begin)
        std::memset(to + run.place, 0, (run.end - run.begin) * sizeof(To));
      if (part.size() > 0)
        move(images_ + (first + part.begin), part.size(), to + run.place + part.begin);
    }
  }
  // Neighbouring patches of a few channels share their cache lines, so asking would gain nothing.
  HWY_INLINE void ask_for(Index lines, Lookahead& ahead) {
    for (; lines > 0 && matrix_.group_channels >= 16 && at_.image < matrix_.batch; --lines) {
      const PatchMatrix::Window window = next_window();
      for (const PatchMatrix::Run run : runs_) {
        const Range part =
            window.whole ? Range{0, run.end - run.begin} : matrix_.inside(window, run);
        if (part.size() > 0)
          ahead.add(images_ + (window.corner + run.offset + part.begin), part.size());
      }
    }
  }

 private:
  HWY_INLINE PatchMatrix::Window next_window() {
    const PatchMatrix::Window window = matrix_.window(at_);
    matrix_.advance(at_);
    return window;
  }

  PatchMatrix matrix_;
  const T* images_;
  std::vector<PatchMatrix::Run> runs_;
  PatchMatrix::Position at_;
};

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
