// Sums in a fixed order, so that every run gives the same bits: no floating-point atomics.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

// Two sums that travel together.
struct Pair {
  double first, second;

  __device__ void operator+=(const Pair& other) {
    first += other.first;
    second += other.second;
  }
};

// The least value, and the lowest index that has it. NaN never wins.
struct Least {
  float value;
  int index;

  __device__ static Least none() { return {INFINITY, INT32_MAX}; }
  __device__ void operator+=(const Least& other) {
    if (other.value < value || (other.value == value && other.index < index)) *this = other;
  }
};

template <class T>
__device__ T exchange(T value, int lanes_apart) {
  return __shfl_xor_sync(whole_warp, value, lanes_apart);
}
__device__ inline Pair exchange(Pair pair, int lanes_apart) {
  return {exchange(pair.first, lanes_apart), exchange(pair.second, lanes_apart)};
}
__device__ inline Least exchange(Least least, int lanes_apart) {
  return {exchange(least.value, lanes_apart), exchange(least.index, lanes_apart)};
}

// Combines with += over each run of `Lanes` lanes, which all get the result.
template <int Lanes = warp_size, class T>
__device__ T warp_total(T value) {
#pragma unroll
  for (int apart = Lanes / 2; apart > 0; apart /= 2) value += exchange(value, apart);
  return value;
}

// The same over the block.
template <class T>
__device__ T block_total(T value) {
  auto& of_warp = block_shared<T[warp_size]>();
  value = warp_total(value);
  __syncthreads();  // the previous call's readers
  if (lane_id() == 0) of_warp[warp_id()] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < block_threads() / warp_size; ++warp) value += of_warp[warp];
  return value;
}

// Each block leaves its total. The last to finish adds them up, which saves a second launch, and
// one of its threads calls finish(the total of all).
template <class T>
struct GridTotal {
  T* of_block;
  unsigned* finished_blocks;

  template <class Finish>
  __device__ __forceinline__ void add(T sum, const Finish& finish) const {
    sum = block_total(sum);
    bool& is_last = block_shared<bool>();
    if (thread_id() == 0) {
      of_block[blockIdx.x] = sum;
      __threadfence();  // the total is visible before the count says so
      is_last = atomicInc(finished_blocks, gridDim.x - 1) == gridDim.x - 1;  // wraps to 0
      __threadfence();
    }
    __syncthreads();
    if (!is_last) return;

    sum = {};
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x)
      sum += of_block[block];
    sum = block_total(sum);
    if (thread_id() == 0) finish(sum);
  }
};

template <int Blocks, class T, class Term, class Finish>
__global__ void __launch_bounds__(usual_threads, resident_blocks(Blocks))
    sum_kernel(Index count, Term term, Finish finish, GridTotal<T> total) {
  T sum{};
  for (Index i = first_item(); i < count; i += item_stride()) sum += term(i);
  total.add(sum, finish);
}

// Like for_each, and then one thread calls finish(the sum of what term returned).
template <class T = double, int Blocks = usual_blocks, class Term, class Finish>
void sum_over(Context& context, Index count, const Term& term, const Finish& finish) {
  const int blocks = blocks_for(context, count, Blocks);
  const Scratch<T> of_block(context.workspace(), blocks);
  launch(context, sum_kernel<Blocks, T, Term, Finish>, {dim3(blocks)}, count, term, finish,
         GridTotal<T>{of_block.data(), context.next_counter()});
}

// `slices` threads share a column's rows, and neighbouring threads take neighbouring columns.
template <class T, class Term, class Finish>
__global__ void __launch_bounds__(usual_threads)
    sum_columns_kernel(int rows, Index columns, int slices, Term term, Finish finish) {
  auto& parts = block_shared<T[usual_threads]>();
  const int width = usual_threads / slices;
  const Index column = Index{blockIdx.x} * width + thread_id() % width;
  T sum{};
  if (column < columns) {
#pragma unroll 4
    for (int row = thread_id() / width; row < rows; row += slices) sum += term(row, column);
  }
  parts[thread_id()] = sum;
  __syncthreads();
  if (thread_id() >= width || column >= columns) return;
  for (int slice = 1; slice < slices; ++slice) sum += parts[slice * width + thread_id()];
  finish(column, sum);
}

// Calls finish(column, the sum over rows of term(row, column)) once for each column.
template <class T = float, class Term, class Finish>
void sum_columns(Context& context, int rows, Index columns, const Term& term,
                 const Finish& finish) {
  const int slices = rows >= 128 ? 32 : rows >= 16 ? 8 : 1;
  launch(context, sum_columns_kernel<T, Term, Finish>,
         {dim3(ceil_div<Index>(columns, usual_threads / slices))}, rows, columns, slices, term,
         finish);
}

}  // namespace parsimony::cuda
