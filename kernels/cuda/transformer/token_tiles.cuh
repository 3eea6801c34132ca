// Tiles of one head's tokens in shared memory, and the two products that attention makes of them.
//
// A warp has 16 tokens of its own. Its sums lie as mma's do: lane 4 g + t holds columns 2 t and 2 t
// + 1 of rows g and g + 8, in each block of 8 columns. bfloat16 and TF32 multiply on the tensor
// cores, and float32 by FMAs.
#pragma once

#include "kernels/cuda/product/tile_product.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/transformer/attention.h"

namespace parsimony::cuda {

inline constexpr int head_room = AttentionShape::largest_head, own_tokens = 64,
                     attention_threads = own_tokens / 16 * warp_size;

template <int Columns>
struct WarpSums {
  float blocks[Columns / 8][4] = {};

  // Calls visit(0 or 1 for the thread's row, the column, the value).
  template <class Visit>
  __device__ __forceinline__ void each(const Visit& visit) {
#pragma unroll
    for (int n = 0; n < Columns / 2; ++n)
      visit(n % 4 / 2, n / 4 * 8 + lane_id() % 4 * 2 + n % 2, blocks[n / 4][n % 4]);
  }
  // The same, with the value at that place of `other` too.
  template <class Visit>
  __device__ __forceinline__ void each_with(WarpSums& other, const Visit& visit) {
#pragma unroll
    for (int n = 0; n < Columns / 2; ++n)
      visit(n % 4 / 2, n / 4 * 8 + lane_id() % 4 * 2 + n % 2, blocks[n / 4][n % 4],
            other.blocks[n / 4][n % 4]);
  }
};

// Which of a block's own tokens is the thread's row i.
__device__ inline int own_token(int i) { return 16 * warp_id() + 8 * i + lane_id() / 4; }

// Zeros lie past the last token, and past the end of a smaller head.
template <class T, int Tokens>
struct TokenTile {
  // With 16 bytes of padding, eight lines cover the banks.
  static constexpr int line_words = head_room * sizeof(T) / 4, pitch = line_words + 4,
                       words = Tokens * pitch;
  float* lines;

  __device__ float* at(int token, int word) const { return lines + token * pitch + word; }

  __device__ void start_copy(const AttentionShape& s, const T* head, int first, bool packs) const {
    constexpr int cells = line_words / 4;
#pragma unroll
    for (int i = thread_id(); i < Tokens * cells; i += attention_threads) {
      const int token = first + i / cells, d = i % cells * full_width<T>;
      const T* const from = head + (token * s.width() + d);
      if (packs) {
        const bool exists = token < s.tokens && d < s.head_size;
        copy_async<4>(at(i / cells, i % cells * 4),
                      reinterpret_cast<const float*>(exists ? from : head), exists);
        continue;
      }
#pragma unroll 1
      for (int j = 0; j < full_width<T>; ++j)
        reinterpret_cast<T*>(at(i / cells, i % cells * 4))[j] =
            token < s.tokens && d + j < s.head_size ? from[j] : T(0.0F);
    }
  }
};

// sums[own, other] = the dot product of those two tokens.
template <Multiplier M, class T, int Others>
__device__ __forceinline__ WarpSums<Others> dot_tokens(const TokenTile<T, own_tokens>& own,
                                                       const TokenTile<T, Others>& others) {
  WarpSums<Others> sums;
  if constexpr (M == Multiplier::fma) {
#pragma unroll 1
    for (int d = 0; d < head_room; d += 4) {
      const Pack<4> rows[2] = {load<Pack<4>>(own.at(own_token(0), d)),
                               load<Pack<4>>(own.at(own_token(1), d))};
      sums.each([&](int i, int other, float& sum) {
        const auto b = load<Pack<4>>(others.at(other, d));
        sum += rows[i][0] * b[0] + rows[i][1] * b[1] + rows[i][2] * b[2] + rows[i][3] * b[3];
      });
    }
  } else {
    const int block = lane_id() / 8, line = lane_id() % 8;
    const auto read = [](std::uint32_t(&to)[4], const float* from) {
      load_blocks<false>(to, from);
#pragma unroll
      for (std::uint32_t& word : to)
        word = is_bf16<T> ? word : round_for_mma(__uint_as_float(word));
    };
#pragma unroll 4
    for (int word = 0; word < own.line_words; word += 8) {
      std::uint32_t a[4], b[4];
      read(a, own.at(16 * warp_id() + block % 2 * 8 + line, word + block / 2 * 4));
#pragma unroll
      for (int n = 0; n < Others / 8; ++n) {
        if (n % 2 == 0) read(b, others.at(8 * n + block / 2 * 8 + line, word + block % 2 * 4));
        const std::uint32_t half[2] = {b[n % 2 * 2], b[n % 2 * 2 + 1]};
        is_bf16<T> ? mma_bf16(sums.blocks[n], a, half) : mma(sums.blocks[n], a, half);
      }
    }
  }
  return sums;
}

// mixed[own, :] += sum_other weights[own, other] * that token. The weights never leave the
// registers.
template <Multiplier M, class T, int Others>
__device__ __forceinline__ void mix_tokens(WarpSums<head_room>& mixed,
                                           const WarpSums<Others>& weights,
                                           const TokenTile<T, Others>& others) {
  const int g = lane_id() / 4, t = lane_id() % 4;
#pragma unroll
  for (int n = 0; n < Others / 8; n += is_bf16<T> ? 2 : 1) {
    const float(&w)[4] = weights.blocks[n];
    if constexpr (is_bf16<T>) {
      const float(&next)[4] = weights.blocks[n + 1];
      const std::uint32_t a[4] = {to_bf16_pair(w[0], w[1]), to_bf16_pair(w[2], w[3]),
                                  to_bf16_pair(next[0], next[1]), to_bf16_pair(next[2], next[3])};
#pragma unroll
      for (int d = 0; d < head_room / 8; d += 2) {
        std::uint32_t b[4];
        load_blocks<true>(b, others.at(8 * n + lane_id() % 16, 4 * (d + lane_id() / 16)));
        mma_bf16(mixed.blocks[d], a, {b[0], b[1]});
        mma_bf16(mixed.blocks[d + 1], a, {b[2], b[3]});
      }
    } else if constexpr (M == Multiplier::mma) {
      // A sum may take its terms in any order, so depths t and t + 4 are tokens 2 t and 2 t + 1.
      const std::uint32_t a[4] = {round_for_mma(w[0]), round_for_mma(w[2]), round_for_mma(w[1]),
                                  round_for_mma(w[3])};
#pragma unroll
      for (int d = 0; d < head_room / 8; ++d)
        mma(mixed.blocks[d], a,
            {round_for_mma(*others.at(8 * n + 2 * t, 8 * d + g)),
             round_for_mma(*others.at(8 * n + 2 * t + 1, 8 * d + g))});
    } else {
#pragma unroll 1
      for (int holder = 0; holder < 4; ++holder) {
        float shares[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) shares[i] = __shfl_sync(whole_warp, w[i], 4 * g + holder);
        const float* const first = others.at(8 * n + 2 * holder, 0);
        mixed.each([&](int i, int d, float& sum) {
          sum += shares[2 * i] * first[d] + shares[2 * i + 1] * first[others.pitch + d];
        });
      }
    }
  }
}

}  // namespace parsimony::cuda
