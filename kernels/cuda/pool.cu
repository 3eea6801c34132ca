// Max and average pooling in NHWC. A thread takes four channels of one pixel: of the output going
// forward, and of the input going backward, where it gathers from the windows that cover it. The
// ReLU before the pool and the clustering gradient ride along, so neither needs a pass of its own.
#include "kernels/cuda/pull.cuh"

namespace parsimony::cuda {

// An element's place in an NHWC tensor.
struct Element {
  int image, y, x, channel;
};

class PoolGeometry {
 public:
  explicit PoolGeometry(const PoolShape& s, int height, int width)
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

template <int Width>
struct PoolForwardBody {
  PoolForward op;
  PoolGeometry outputs;

  __device__ float rectified(float x) const { return op.shape.relu && x < 0 ? 0 : x; }

  __device__ void operator()(Index item) const {
    const PoolShape& s = op.shape;
    const int offset = static_cast<int>(item) * Width;
    const Element at = outputs.locate(offset);
    const int rows = s.extent(at.y, s.height), columns = s.extent(at.x, s.width);
    const float* corner =
        op.x + (((at.image * s.height + at.y * s.stride) * s.width + at.x * s.stride) * s.channels +
                at.channel);
    const bool is_max = s.kind == Pooling::max;

    Pack<Width> result = is_max ? load<Pack<Width>>(corner) : Pack<Width>{};
    Pack<Width, std::uint8_t> winners{};
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < columns; ++c) {
        const auto x = load<Pack<Width>>(corner + (r * s.width + c) * s.channels);
#pragma unroll
        for (int i = 0; i < Width; ++i) {
          if (!is_max) {
            result[i] += rectified(x[i]);
          } else if (x[i] > result[i] || isnan(x[i])) {
            result[i] = x[i];
            winners[i] = r * s.window + c;
          }
        }
      }
    }
    const float share = 1.0F / static_cast<float>(rows * columns);
#pragma unroll
    for (int i = 0; i < Width; ++i) result[i] = is_max ? rectified(result[i]) : result[i] * share;
    store(op.y + offset, result);
    if (is_max) store(op.winners + offset, winners);
  }
};

template <int Width>
struct PoolGradient {
  PoolShape s;
  const float* dy;
  const std::uint8_t* winners;
  int out_height, out_width;
  PoolGeometry inputs;
  Divisor by_stride;

  explicit PoolGradient(const PoolBackward& op)
      : s(op.shape),
        dy(op.dy),
        winners(op.winners),
        out_height(s.out_height()),
        out_width(s.out_width()),
        inputs(s, s.height, s.width),
        by_stride(s.stride) {}

  __device__ int first_window(int position) const {
    return position < s.window ? 0 : by_stride.divide(position - s.window).quotient + 1;
  }

  // The gradient of the input elements x at `offset`.
  __device__ Pack<Width> at(int offset, const Pack<Width>& x) const {
    const Element in = inputs.locate(offset);
    Pack<Width> gradient{};
    for (int i = first_window(in.y); i < out_height && i * s.stride <= in.y; ++i) {
      for (int j = first_window(in.x); j < out_width && j * s.stride <= in.x; ++j) {
        const int output = ((in.image * out_height + i) * out_width + j) * s.channels + in.channel;
        const auto from_above = load<Pack<Width>>(dy + output);
        if (s.kind == Pooling::max) {
          const int cell = (in.y - i * s.stride) * s.window + in.x - j * s.stride;
          const auto winner = load<Pack<Width, std::uint8_t>>(winners + output);
#pragma unroll
          for (int c = 0; c < Width; ++c) gradient[c] += winner[c] == cell ? from_above[c] : 0;
        } else {
          const float share =
              1.0F / static_cast<float>(s.extent(i, s.height) * s.extent(j, s.width));
#pragma unroll
          for (int c = 0; c < Width; ++c) gradient[c] += share * from_above[c];
        }
      }
    }
#pragma unroll
    for (int c = 0; c < Width; ++c) gradient[c] = s.relu && !(x[c] > 0) ? 0 : gradient[c];
    return gradient;
  }
};

template <int Width>
void pool_forward(Context& context, const PoolForward& op) {
  const PoolShape& s = op.shape;
  for_each(context, s.output_size() / Width,
           PoolForwardBody<Width>{op, PoolGeometry(s, s.out_height(), s.out_width())});
}

template <int Width>
void pool_backward(Context& context, const PoolBackward& op) {
  const PoolGradient<Width> pool(op);
  const Index count = op.shape.input_size() / Width;
  const float* const x = op.x;
  float* const dx = op.dx;
  if (!op.pull) {
    return for_each(context, count, [=] __device__(Index i) {
      const int offset = static_cast<int>(i) * Width;
      store(dx + offset,
            pool.at(offset, pool.s.relu ? load<Pack<Width>>(x + offset) : Pack<Width>{}));
    });
  }
  const Pull pull(*op.pull);
  sum_over(
      context, count,
      [=] __device__(Index i) {
        const int offset = static_cast<int>(i) * Width;
        const auto values = load<Pack<Width>>(x + offset);
        Pack<Width> gradient = pool.at(offset, values);
        const float squares = pull.add(offset, values, gradient);
        store(dx + offset, gradient);
        return squares;
      },
      pull);
}

void run(Context& context, const PoolForward& op) {
  packs_of_four(op.shape.channels, op.x, op.y, op.winners) ? pool_forward<4>(context, op)
                                                           : pool_forward<1>(context, op);
}

void run(Context& context, const PoolBackward& op) {
  const bool packs = packs_of_four(op.shape.channels, op.x, op.dy, op.winners, op.dx) &&
                     (!op.pull || Pull::suits_packs(*op.pull));
  packs ? pool_backward<4>(context, op) : pool_backward<1>(context, op);
}

}  // namespace parsimony::cuda
