// The operations of kernels/transformer/tokens.h. For layer normalisation a warp takes a row, 16
// bytes to a lane where alignment allows, and reads it again from L1 for each sum.
#include "kernels/transformer/tokens.h"

#include "kernels/cuda/layers/map.cuh"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

// Calls visit(column) for this lane's packs of a row.
template <int Width, class Visit>
__device__ __forceinline__ void along_row(int width, const Visit& visit) {
  for (int c = lane_id() * Width; c < width; c += warp_size * Width) visit(c);
}

template <int Width, class T>
void layer_norm(Context& context, const LayerNormOf<T>& op) {
  for_each(context, Index{op.rows} * warp_size, [=] __device__(Index item) {
    const Index row = item / warp_size, at = row * op.width;
    const auto mean_of = [&](const auto& term) {
      float sum = 0;
      along_row<Width>(op.width, [&](int c) {
        const Pack<Width> x = load_floats<Width>(op.x + at + c);
#pragma unroll
        for (int i = 0; i < Width; ++i) sum += term(x[i]);
      });
      return warp_total(sum) / static_cast<float>(op.width);
    };
    const float mean = mean_of([](float x) { return x; }),
                inverse = 1 / sqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) +
                                    op.epsilon);
    along_row<Width>(op.width, [&](int c) {
      Pack<Width> y = load_floats<Width>(op.x + at + c);
      const Pack<Width> weight = load_floats<Width>(op.weight + c),
                        bias = load_floats<Width>(op.bias + c);
#pragma unroll
      for (int i = 0; i < Width; ++i) y[i] = (y[i] - mean) * inverse * weight[i] + bias[i];
      store_floats(op.y + at + c, y);
    });
    if (lane_id() == 0) op.means[row] = mean, op.inverse_deviations[row] = inverse;
  });
}

template <int Width, class T>
void layer_norm_gradient(Context& context, const LayerNormBackwardOf<T>& op) {
  for_each<3>(context, Index{op.rows} * warp_size, [=] __device__(Index item) {
    const Index row = item / warp_size, at = row * op.width;
    const float mean = op.means[row], inverse = op.inverse_deviations[row],
                share = 1 / static_cast<float>(op.width);
    // Calls visit(column, z, g).
    const auto across = [&](const auto& visit) {
      along_row<Width>(op.width, [&](int c) {
        Pack<Width> z = load_floats<Width>(op.x + at + c), g = load_floats<Width>(op.dy + at + c);
        const Pack<Width> weight = load_floats<Width>(op.weight + c);
#pragma unroll
        for (int i = 0; i < Width; ++i) z[i] = (z[i] - mean) * inverse, g[i] *= weight[i];
        visit(c, z, g);
      });
    };
    float plain = 0, along = 0;
    across([&](int, const Pack<Width>& z, const Pack<Width>& g) {
#pragma unroll
      for (int i = 0; i < Width; ++i) plain += g[i], along += g[i] * z[i];
    });
    plain = warp_total(plain) * share;
    along = warp_total(along) * share;
    across([&](int c, const Pack<Width>& z, Pack<Width> g) {
#pragma unroll
      for (int i = 0; i < Width; ++i) g[i] = (g[i] - plain - z[i] * along) * inverse;
      store(op.dx + at + c, g, op.write);
    });
  });
}

struct TwoSums {
  float first, second;

  __device__ void operator+=(const TwoSums& other) { first += other.first, second += other.second; }
};

// The sums of term(row, column) go to `first`, and to `second` if there is one. Tokens have too few
// columns to fill the GPU, so 64 rows are first summed side by side.
template <class Term>
void sum_over_tokens(Context& context, int rows, int width, const Term& term, float* first,
                     float* second) {
  constexpr int fold = 64;
  const Scratch<TwoSums> scratch(context.workspace(), Index{fold} * width);
  TwoSums* const folded = scratch.data();
  const Divisor by_width(width);
  sum_columns<TwoSums>(
      context, ceil_div(rows, fold), Index{fold} * width,
      [=] __device__(int line, Index i) {
        const auto [row, c] = by_width.divide(static_cast<int>(i));
        return line * fold + row < rows ? term(line * fold + row, c) : TwoSums{};
      },
      [=] __device__(Index i, TwoSums sums) { folded[i] = sums; });
  sum_columns<TwoSums>(
      context, fold, width,
      [=] __device__(int row, Index c) { return folded[Index{row} * width + c]; },
      [=] __device__(Index c, TwoSums sums) {
        first[c] = sums.first;
        if (second) second[c] = sums.second;
      });
}

template <class T>
void compute(Context& context, const LayerNormOf<T>& op) {
  const bool packs = packs_of<full_width<T>>(op.width, op.x, op.weight, op.bias, op.y);
  (packs ? layer_norm<full_width<T>, T> : layer_norm<1, T>)(context, op);
}
PARSIMONY_RUN_TYPED(LayerNorm, compute)

template <class T>
struct LayerNormTerms {
  LayerNormBackwardOf<T> op;

  __device__ TwoSums operator()(int row, int c) const {
    const float dy = op.dy[row * op.width + c];
    return {dy * (op.x[row * op.width + c] - op.means[row]) * op.inverse_deviations[row], dy};
  }
};

template <class T>
void compute(Context& context, const LayerNormBackwardOf<T>& op) {
  const bool packs = packs_of<full_width<T>>(op.width, op.x, op.dy, op.weight, op.dx);
  if (op.dx)
    (packs ? layer_norm_gradient<full_width<T>, T> : layer_norm_gradient<1, T>)(context, op);
  sum_over_tokens(context, op.rows, op.width, LayerNormTerms<T>{op}, op.dweight, op.dbias);
}
PARSIMONY_RUN_TYPED(LayerNormBackward, compute)

__device__ inline float normal_below(float x) { return (1 + erff(0.70710678F * x)) / 2; }

template <class T>
void compute(Context& context, const GeluOf<T>& op) {
  const bool by_tanh = op.by_tanh;
  if (!op.dy)
    return map(
        context, op.count, op.y, Write::overwrite,
        [=] __device__(Index, float x) {
          return x * (by_tanh ? TanhGelu::below(x) : normal_below(x));
        },
        op.x);
  map(
      context, op.count, op.y, Write::overwrite,
      [=] __device__(Index, float x, float dy) {
        if (by_tanh) return dy * (TanhGelu::below(x) + x * TanhGelu::density(x));
        return dy * (normal_below(x) + 0.39894228F * x * expf(-x * x / 2));
      },
      op.x, op.dy);
}
PARSIMONY_RUN_TYPED(Gelu, compute)

template <class T>
void compute(Context& context, const ScaledSumOf<T>& op) {
  const Divisor by_width(op.width);
  map(
      context, Index{op.rows} * op.width, op.y, Write::overwrite,
      [=] __device__(Index i, float x, float branch) {
        return x + op.scale[by_width.divide(static_cast<int>(i)).remainder] * branch;
      },
      op.x, op.branch);
}
PARSIMONY_RUN_TYPED(ScaledSum, compute)

// Each element is visited once, so the same pass writes dbranch.
template <class T>
struct ScaledSumTerms {
  ScaledSumBackwardOf<T> op;

  __device__ TwoSums operator()(int row, int c) const {
    const float dy = op.dy[row * op.width + c], branch = op.branch[row * op.width + c];
    op.dbranch[row * op.width + c] = T(dy * op.scale[c]);
    return {dy * branch, 0};
  }
};

template <class T>
void compute(Context& context, const ScaledSumBackwardOf<T>& op) {
  sum_over_tokens(context, op.rows, op.width, ScaledSumTerms<T>{op}, op.dscale, nullptr);
}
PARSIMONY_RUN_TYPED(ScaledSumBackward, compute)

template <class T>
void compute(Context& context, const CopyRunsOf<T>& op) {
  const Divisor by_length(op.length);
  for_each(context, Index{op.runs} * op.length, [=] __device__(Index i) {
    const auto [run, at] = by_length.divide(static_cast<int>(i));
    put(op.y[run * op.y_pitch + at], op.x ? float{op.x[run * op.x_pitch + at]} : 0, op.write);
  });
}
PARSIMONY_RUN_TYPED(CopyRuns, compute)

void run(Context& context, const ResizingMatrix& op) {
  for_each(context, op.size(),
           [=] __device__(Index i) { op.matrix[i] = op.at(static_cast<int>(i)); });
}

}  // namespace parsimony::cuda
