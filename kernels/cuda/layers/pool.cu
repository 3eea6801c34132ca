// Max and average pooling in NHWC. A thread takes 16 bytes of channels: of one output pixel going
// forward, and going backward of the input pixels, where it gathers from the windows that cover
// them. The ReLU before the pool and the clustering gradient ride along, so neither needs a pass of
// its own.
//
// The usual window, 3 x 3 at stride 2, is unrolled so that a thread's loads are in flight together.
#include "kernels/cuda/cluster/penalty.cuh"

namespace parsimony::cuda {

// An element's place in an NHWC tensor.
struct Element {
  int image, y, x, channel;
};

class PoolGrid {
 public:
  PoolGrid(const PoolShape& s, int height, int width)
      : by_channels_(s.channels), by_width_(width), by_height_(height) {}

  __device__ Element locate(int offset) const {
    const auto [pixel, channel] = by_channels_.divide(offset);
    const auto [line, x] = by_width_.divide(pixel);
    const auto [image, y] = by_height_.divide(line);
    return {image, y, x, channel};
  }

 private:
  Divisor by_channels_, by_width_, by_height_;
};

// A `Window` of 0 stands for any.
template <class T, int Width, int Window>
struct PoolForwardBody {
  PoolForwardOf<T> op;
  PoolGrid outputs{op.shape, op.shape.out_height(), op.shape.out_width()};

  __device__ float rectified(float x) const { return op.shape.relu && x < 0 ? 0 : x; }

  __device__ void operator()(Index item) const {
    const PoolShape& s = op.shape;
    const int offset = static_cast<int>(item) * Width;
    const Element at = outputs.locate(offset);
    const int top = s.skipped(at.y), left = s.skipped(at.x), rows = s.extent(at.y, s.height),
              columns = s.extent(at.x, s.width);
    const T* corner =
        op.x + (((at.image * s.height + s.start(at.y) + top) * s.width + s.start(at.x) + left) *
                    s.channels +
                at.channel);
    const bool is_max = s.kind == Pooling::max;

    Pack<Width> result;
    Pack<Width, std::uint8_t> winners;
#pragma unroll
    for (int i = 0; i < Width; ++i)
      result[i] = is_max ? -INFINITY : 0, winners[i] = top * s.window + left;
#pragma unroll
    for (int r = 0; r < (Window > 0 ? Window : rows); ++r) {
#pragma unroll
      for (int c = 0; c < (Window > 0 ? Window : columns); ++c) {
        const bool inside = r < rows && c < columns;
        const auto x = load_floats<Width>(corner + (inside ? (r * s.width + c) * s.channels : 0));
#pragma unroll
        for (int i = 0; i < Width; ++i) {
          const bool wins = is_max && inside && (x[i] > result[i] || isnan(x[i]));
          winners[i] = wins ? (top + r) * s.window + left + c : winners[i];
          result[i] = wins ? x[i] : result[i] + (!is_max && inside ? rectified(x[i]) : 0);
        }
      }
    }
    const float share = 1.0F / static_cast<float>(rows * columns);
#pragma unroll
    for (int i = 0; i < Width; ++i) result[i] = is_max ? rectified(result[i]) : result[i] * share;
    store_floats(op.y + offset, result);
    if (is_max) store(op.winners + offset, winners);
  }
};

// One window's gradient, on its way to its cells.
template <int Width>
struct FromWindow {
  Pack<Width> dy = {};
  Pack<Width, std::uint8_t> winners = {};

  __device__ void add_to(Pack<Width>& gradient, const PoolShape& s, int cell) const {
#pragma unroll
    for (int c = 0; c < Width; ++c)
      gradient[c] += s.kind != Pooling::max || winners[c] == cell ? dy[c] : 0;
  }
};

// Each kind of thread below returns the clustering penalty's terms, if there is one.
template <class T, int Width, bool Clustered>
struct PoolGradient {
  PoolShape s;
  const T *x, *dy;
  const std::uint8_t* winners;
  T* dx;
  Penalty<T> penalty;
  int out_height = s.out_height(), out_width = s.out_width();
  Divisor by_stride{s.stride};

  explicit PoolGradient(const PoolBackwardOf<T>& op)
      : s(op.shape),
        x(op.x),
        dy(op.dy),
        winners(op.winners),
        dx(op.dx),
        penalty(op.pull.value_or(
            ClusterPenaltyOf<T>{{1, 1}, nullptr, nullptr, nullptr, 0, nullptr, nullptr})) {}

  // Zeros for a window that does not exist.
  __device__ FromWindow<Width> window(const Element& in, int i, int j) const {
    FromWindow<Width> from;
    if (!within(i, out_height) || !within(j, out_width)) return from;
    const int output = ((in.image * out_height + i) * out_width + j) * s.channels + in.channel;
    from.dy = load_floats<Width>(dy + output);
    if (s.kind == Pooling::max) from.winners = load<Pack<Width, std::uint8_t>>(winners + output);
    return from;
  }
  __device__ void share_out(FromWindow<Width>& from, int i, int j) const {
    if (s.kind == Pooling::max) return;
    const float share =
        1.0F / static_cast<float>(max(s.extent(i, s.height) * s.extent(j, s.width), 1));
#pragma unroll
    for (int c = 0; c < Width; ++c) from.dy[c] *= share;
  }
  __device__ Pack<Width> input(int offset) const {
    return Clustered || s.relu ? load_floats<Width>(x + offset) : Pack<Width>{};
  }
  __device__ float finish(int offset, const Pack<Width>& values, Pack<Width>& gradient) const {
#pragma unroll
    for (int c = 0; c < Width; ++c) gradient[c] = s.relu && !(values[c] > 0) ? 0 : gradient[c];
    return Clustered ? penalty.add(offset, values, gradient) : 0;
  }
};

// A thread takes one pixel.
template <class T, int Width, bool Clustered>
struct AnyWindowGradient : PoolGradient<T, Width, Clustered> {
  using PoolGradient<T, Width, Clustered>::PoolGradient;
  static constexpr int blocks = Width > 4 ? 3 : usual_blocks;
  PoolGrid inputs{this->s, this->s.height, this->s.width};

  Index items() const { return this->s.input_size() / Width; }
  __device__ int first_window(int position) const {
    const int past = position + this->s.pad - this->s.window;
    return past < 0 ? 0 : this->by_stride.divide(past).quotient + 1;
  }
  __device__ float operator()(Index item) const {
    const PoolShape& s = this->s;
    const int offset = static_cast<int>(item) * Width;
    const Element in = inputs.locate(offset);
    const Pack<Width> values = this->input(offset);
    Pack<Width> gradient{};
    for (int i = first_window(in.y); s.start(i) <= in.y; ++i) {
      for (int j = first_window(in.x); s.start(j) <= in.x; ++j) {
        FromWindow<Width> from = this->window(in, i, j);
        this->share_out(from, i, j);
        from.add_to(gradient, s, (in.y - s.start(i)) * s.window + in.x - s.start(j));
      }
    }
    const float squares = this->finish(offset, values, gradient);
    store_floats(this->dx + offset, gradient);
    return squares;
  }
};

// A thread takes the first 2 x 2 pixels of a window. Only that window and the three above it and
// to its left reach them.
template <class T, bool Clustered>
struct ThreeByTwoGradient : PoolGradient<T, full_width<T>, Clustered> {
  using PoolGradient<T, full_width<T>, Clustered>::PoolGradient;
  static constexpr int width = full_width<T>, blocks = (Clustered ? 2 : 3) - (is_bf16<T> ? 1 : 0);
  int down = ceil_div(this->s.height + this->s.pad, 2),
      across = ceil_div(this->s.width + this->s.pad, 2);
  PoolGrid squares_of{this->s, down, across};

  Index items() const { return Index{this->s.batch} * down * across * this->s.channels / width; }
  __device__ float operator()(Index item) const {
    const PoolShape& s = this->s;
    const Element at = squares_of.locate(width * static_cast<int>(item));
    FromWindow<width> windows[4];
    Pack<width> values[4], gradients[4] = {};
    int offsets[4];  // negative outside the input
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int y = s.start(at.y) + n / 2, x = s.start(at.x) + n % 2;
      const bool inside = within(y, s.height) && within(x, s.width);
      offsets[n] =
          inside ? ((at.image * s.height + y) * s.width + x) * s.channels + at.channel : -1;
      values[n] = this->input(max(offsets[n], 0));
      windows[n] = this->window(at, at.y - n / 2, at.x - n % 2);
    }
#pragma unroll
    for (int w = 3; w >= 0; --w) {
      this->share_out(windows[w], at.y - w / 2, at.x - w % 2);
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        const int r = w / 2 * 2 + n / 2, c = w % 2 * 2 + n % 2;
        if (r < 3 && c < 3) windows[w].add_to(gradients[n], s, 3 * r + c);
      }
    }
    float squares = 0;
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const float more = this->finish(max(offsets[n], 0), values[n], gradients[n]);
      squares += offsets[n] >= 0 ? more : 0;
    }
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      if (offsets[n] >= 0) store_floats(this->dx + offsets[n], gradients[n]);
    }
    return squares;
  }
};

template <class Plain, class Clustered, class T>
void pool_backward(Context& context, const PoolBackwardOf<T>& op) {
  if (!op.pull) return for_each<Plain::blocks>(context, Plain(op).items(), Plain(op));
  const Clustered gradient(op);
  sum_over<double, Clustered::blocks>(context, gradient.items(), gradient, gradient.penalty);
}

template <int Width, int Window, class T>
void pool_forward(Context& context, const PoolForwardOf<T>& op) {
  for_each<(Window == 3 ? 3 : usual_blocks) - Width / 8>(context, op.shape.output_size() / Width,
                                                         PoolForwardBody<T, Width, Window>{op});
}

template <int Window, class T>
Fit if_pools_in_packs(Context&, const PoolForwardOf<T>& op) {
  return fit_if(packs_of<full_width<T>>(op.shape.channels, op.x, op.y, op.winners) &&
                (Window == 0 || op.shape.window == Window));
}

template <bool ThreeByTwo, class T>
Fit if_gathers_in_packs(Context&, const PoolBackwardOf<T>& op) {
  return fit_if(packs_of<full_width<T>>(op.shape.channels, op.x, op.dy, op.winners, op.dx) &&
                (!op.pull || Penalty<T>::suits_packs(*op.pull)) &&
                (!ThreeByTwo || (op.shape.window == 3 && op.shape.stride == 2)));
}

template <class T>
Candidates<PoolForwardOf<T>> ways_to_pool() {
  return {{"pool-3x3", if_pools_in_packs<3, T>, pool_forward<full_width<T>, 3, T>},
          {"packs", if_pools_in_packs<0, T>, pool_forward<full_width<T>, 0, T>},
          {"general", always, pool_forward<1, 0, T>}};
}

template <class T, int Width>
constexpr auto for_any_window =
    pool_backward<AnyWindowGradient<T, Width, false>, AnyWindowGradient<T, Width, true>, T>;

template <class T>
Candidates<PoolBackwardOf<T>> ways_to_unpool() {
  return {{"pool-3x3", if_gathers_in_packs<true, T>,
           pool_backward<ThreeByTwoGradient<T, false>, ThreeByTwoGradient<T, true>, T>},
          {"packs", if_gathers_in_packs<false, T>, for_any_window<T, full_width<T>>},
          {"general", always, for_any_window<T, 1>}};
}

PARSIMONY_CHOOSE_AMONG(PoolForward, ways_to_pool)
PARSIMONY_RUN_TYPED(PoolForward, run_chosen)
PARSIMONY_CHOOSE_AMONG(PoolBackward, ways_to_unpool)
PARSIMONY_RUN_TYPED(PoolBackward, run_chosen)

}  // namespace parsimony::cuda
