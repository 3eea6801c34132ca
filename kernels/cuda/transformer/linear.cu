// The two linear layers of kernels/transformer/linear.h. Each takes three steps: the rows are
// prepared, multiplied, and finished.
//
// In bytes, a warp rounds one row of either factor. The general product gives a block 64 x 64 sums,
// 4 x 4 to a thread, and passes the depth through shared memory 64 bytes at a time.
#include "kernels/transformer/linear.h"

#include <cublasLt.h>

#include "kernels/cuda/reduce.cuh"
#include "kernels/transformer/tokens.h"

namespace parsimony::cuda {
namespace {

// The rows that the product reads.
class NormalizedRows {
 public:
  NormalizedRows(Context& context, const FusedLinear& op)
      : room_(context.workspace(), op.norm_weight ? Index{op.rows} * (op.inputs + 2) : 0),
        data_(op.norm_weight ? room_.data() : op.x) {
    if (!op.norm_weight) return;
    float* const means = &room_[Index{op.rows} * op.inputs];
    run(context, LayerNorm{op.rows, op.inputs, op.epsilon, op.x, op.norm_weight, op.norm_bias,
                           room_.data(), means, means + op.rows});
  }
  const float* data() const { return data_; }

 private:
  Scratch<float> room_;
  const float* data_;
};

// The steps after the product and its bias.
__device__ void finish_output(const FusedLinear& op, Index at, int column, float y) {
  if (op.gelu) y *= op.by_tanh ? TanhGelu::below(y) : erfcf(-y * 0.70710678F) / 2;
  if (op.scale) y *= op.scale[column];
  op.y[at] = op.residual ? op.residual[at] + y : y;
}

Matmul product_in(const FusedLinear& op, const float* x) {
  return {.rows = op.rows,
          .columns = op.outputs,
          .depth = op.inputs,
          .a = x,
          .b = op.weight,
          .b_transposed = true,
          .c = op.y};
}

void finish_in_place(Context& context, const FusedLinear& op) {
  const Divisor by_outputs(op.outputs);
  for_each(context, Index{op.rows} * op.outputs, [=] __device__(Index at) {
    const int column = by_outputs.divide(static_cast<int>(at)).remainder;
    finish_output(op, at, column, op.y[at] + op.bias[column]);
  });
}

constexpr int sums_side = 64, depth_words = 16;

// Both factors in signed bytes, the weights after the rows, with zeros up to the pitch. A byte b of
// a row stands for offset + step * b, and a weight's offset is the sum of its rounded weights.
struct ByteFactors {
  FusedLinear op;
  int pitch;
  std::int8_t* bytes;
  float *steps, *offsets;

  __device__ void round_line(const float* rows, int line) const {
    const bool is_row = line < op.rows;
    const float* const x =
        is_row ? rows + Index{line} * op.inputs : op.weight + Index{line - op.rows} * op.inputs;
    Least low{x[0], 0}, negated_high{-x[0], 0};
    for (int i = lane_id(); i < op.inputs; i += warp_size) {
      const float pair = is_row || (i ^ 1) == op.inputs ? x[i] : x[i] + x[i ^ 1];
      low += {fminf(x[i], pair), 0};
      negated_high += {-fmaxf(x[i], pair), 0};
    }
    const float least = warp_total(low).value, most = -warp_total(negated_high).value;
    const RowLevels levels = RowLevels::between(least, most);
    const float per_unit = is_row ? levels.per_unit : weight_levels_per_unit(fmaxf(most, -least));
    int sum = 0;
    for (int i = lane_id(); i < pitch; i += warp_size) {
      const int level = i >= op.inputs ? 0
                        : is_row       ? static_cast<int>(rintf((x[i] - least) * per_unit)) - 128
                                       : static_cast<int>(rintf(x[i] * per_unit));
      bytes[Index{line} * pitch + i] = static_cast<std::int8_t>(level);
      sum += level;
    }
    sum = warp_total(sum);
    if (lane_id() > 0) return;
    steps[line] = 1 / per_unit;
    offsets[line] = is_row ? least + 128 * levels.step : static_cast<float>(sum) / per_unit;
  }

  __device__ void finish(int row, int column, int sum) const {
    const int line = op.rows + column;
    finish_output(op, Index{row} * op.outputs + column, column,
                  static_cast<float>(sum) * steps[row] * steps[line] +
                      (offsets[row] * offsets[line] + op.bias[column]));
  }
};

__global__ void __launch_bounds__(usual_threads) byte_product_kernel(ByteFactors factors) {
  // The spare word keeps the lines of one step in different banks.
  auto& words = block_shared<int[2][sums_side][depth_words + 1]>();
  const FusedLinear& op = factors.op;
  const int across = ceil_div(op.outputs, sums_side), top = block_id() / across * sums_side,
            left = block_id() % across * sums_side;
  const int line = thread_id() / 4, quarter = thread_id() % 4, i = thread_id() / 16,
            j = thread_id() % 16;
  const Index from[2] = {min(top + line, op.rows - 1), op.rows + min(left + line, op.outputs - 1)};
  int sums[4][4] = {};
  for (int depth = 0; depth < factors.pitch; depth += 4 * depth_words) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const auto four =
          load<Pack<4, int>>(factors.bytes + from[side] * factors.pitch + depth + 16 * quarter);
#pragma unroll
      for (int w = 0; w < 4; ++w) words[side][line][4 * quarter + w] = four[w];
    }
    __syncthreads();
#pragma unroll 4
    for (int w = 0; w < depth_words; ++w) {
#pragma unroll
      for (int at = 0; at < 16; ++at)
        sums[at / 4][at % 4] = __dp4a(words[0][i + at / 4 * 16][w], words[1][j + at % 4 * 16][w],
                                      sums[at / 4][at % 4]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int at = 0; at < 16; ++at) {
    const int row = top + i + at / 4 * 16, column = left + j + at % 4 * 16;
    if (row < op.rows && column < op.outputs) factors.finish(row, column, sums[at / 4][at % 4]);
  }
}

void multiply_by_dp4a(Context& context, const ByteFactors& factors) {
  const int blocks = ceil_div(factors.op.rows, sums_side) * ceil_div(factors.op.outputs, sums_side);
  launch(context, byte_product_kernel, {dim3(blocks)}, factors);
}

// cuBLASLt is column-major, so it is asked for sums^T = weights rows^T. Its first factor is then
// the transposed one, which is the only form in which tensor cores take plain matrices of bytes.
void multiply_by_cublas_lt(Context& context, const ByteFactors& factors) {
  const FusedLinear& op = factors.op;
  const Scratch<int> sums(context.workspace(), Index{op.rows} * op.outputs);
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t of_weights{}, of_rows{}, of_sums{};
  const cublasOperation_t transposed = CUBLAS_OP_T;
  for (const cublasStatus_t status :
       {cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32I, CUDA_R_32I),
        cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                       sizeof transposed),
        cublasLtMatrixLayoutInit(&of_weights, CUDA_R_8I, factors.pitch, op.outputs, factors.pitch),
        cublasLtMatrixLayoutInit(&of_rows, CUDA_R_8I, factors.pitch, op.rows, factors.pitch),
        cublasLtMatrixLayoutInit(&of_sums, CUDA_R_32I, op.outputs, op.rows, op.outputs)})
    check(status, "describing a product of bytes");
  const int one = 1, zero = 0;
  // A cuBLAS handle serves as one of cuBLASLt's.
  check(cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(context.blas()), &product, &one,
                       factors.bytes + Index{op.rows} * factors.pitch, &of_weights, factors.bytes,
                       &of_rows, &zero, sums.data(), &of_sums, sums.data(), &of_sums, nullptr,
                       nullptr, 0, context.stream()),
        "cublasLtMatmul");
  context.count_launch();
  const Divisor by_outputs(op.outputs);
  for_each(context, Index{op.rows} * op.outputs, [=, from = sums.data()] __device__(Index at) {
    const Divisor::Result place = by_outputs.divide(static_cast<int>(at));
    factors.finish(place.quotient, place.remainder, from[at]);
  });
}

void in_bytes(void (*multiply)(Context&, const ByteFactors&), Context& context,
              const ByteLinear& whole) {
  const FusedLinear& op = whole.layer;
  const NormalizedRows rows(context, op);
  const Index lines = Index{op.rows} + op.outputs;
  const int pitch = round_up(op.inputs, 4 * depth_words);
  const Scratch<std::int8_t> bytes(context.workspace(), lines * pitch);
  const Scratch<float> terms(context.workspace(), 2 * lines);
  const ByteFactors factors{op, pitch, bytes.data(), terms.data(), terms.data() + lines};
  for_each(context, lines * warp_size, [=, x = rows.data()] __device__(Index i) {
    factors.round_line(x, static_cast<int>(i / warp_size));
  });
  multiply(context, factors);
}

}  // namespace

// One for each way to multiply.
Candidates<FusedLinear> candidates(const Context& context, const FusedLinear& like) {
  Candidates<FusedLinear> list;
  for (const Candidate<Context, Matmul>& way : candidates(context, product_in(like, like.x))) {
    list.push_back({way.name,
                    [fit = way.fit](Context& on, const FusedLinear& op) {
                      return fit(on, product_in(op, op.x));
                    },
                    [multiply = way.run](Context& on, const FusedLinear& op) {
                      const NormalizedRows rows(on, op);
                      multiply(on, product_in(op, rows.data()));
                      finish_in_place(on, op);
                    }});
  }
  return list;
}

Candidates<ByteLinear> candidates(const Context&, const ByteLinear&) {
  return {{"cublas-lt",
           [](Context&, const ByteLinear& op) { return fit_if(op.layer.outputs % 4 == 0); },
           std::bind_front(in_bytes, multiply_by_cublas_lt)},
          {"general", always, std::bind_front(in_bytes, multiply_by_dp4a)}};
}

void run(Context& context, const FusedLinear& op) { run_chosen(context, op); }
void run(Context& context, const ByteLinear& op) { run_chosen(context, op); }

}  // namespace parsimony::cuda
