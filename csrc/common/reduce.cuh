// Reductions across threads, in a fixed order. Every thread of the warp or block must call them, and gets the result.
#pragma once

#include "portability.cuh"

namespace tmops {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

TM_DEVICE int thread_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

TM_DEVICE Index thread_in_grid() { return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; }

struct Sum {
  TM_DEVICE float operator()(float a, float b) const { return a + b; }
};

struct Max {
  TM_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Reduces each run of `lanes` neighbours, a power of two.
template <class Op>
TM_DEVICE float warp_reduce(float value, Op op, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = op(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

// The sum over this lane and those before it.
TM_DEVICE int warp_scan(int value, int lane) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const int before = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane >= distance) value += before;
  }
  return value;
}

// The block must hold a power of two of whole warps.
template <class Op>
TM_DEVICE float block_reduce(float value, Op op) {
  __shared__ float of_warp[kWarp];
  const int thread = thread_in_block();
  const int warps = blockDim.x * blockDim.y / kWarp;
  value = warp_reduce(value, op);
  __syncthreads();  // an earlier call may still be reading
  if (thread % kWarp == 0) of_warp[thread / kWarp] = value;
  __syncthreads();
  return warp_reduce(of_warp[thread & (warps - 1)], op, warps);
}

// Sums 8 values across a warp in 9 shuffles instead of 40: in the first rounds a lane hands over half of what it still
// holds. Lane i gets the sum of values[i % 8].
TM_DEVICE float warp_sums(const float (&values)[8], int lane) {
  const auto halve = [lane](float low, float high, int distance) {
    const bool upper = lane & distance;
    return (upper ? high : low) + __shfl_xor_sync(kWholeWarp, upper ? low : high, distance);
  };
  const float even = halve(halve(values[0], values[4], 4), halve(values[2], values[6], 4), 2);
  const float odd = halve(halve(values[1], values[5], 4), halve(values[3], values[7], 4), 2);
  float total = halve(even, odd, 1);
  total += __shfl_xor_sync(kWholeWarp, total, 8);
  return total + __shfl_xor_sync(kWholeWarp, total, 16);
}

// Adds partial results that blocks of an earlier kernel left `stride` apart. Each column of the block sums from its own
// `first`, which may be null, and its first thread gets the result. A kernel may call it once.
constexpr int kMostSlabLanes = 32;

template <int Count>
TM_DEVICE void sum_slabs(const float* const (&firsts)[Count], Index stride, Index slabs, float (&totals)[Count]) {
  __shared__ float of_thread[Count][kMostSlabLanes * kWarp];
  const int count = firsts[0] ? slabs : 0;
#pragma unroll 8
  for (int slab = threadIdx.y; slab < count; slab += blockDim.y) {
#pragma unroll
    for (int i = 0; i < Count; ++i) totals[i] += firsts[i][slab * stride];
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) of_thread[i][thread_in_block()] = totals[i];
  __syncthreads();
  if (threadIdx.y != 0) return;
#pragma unroll 8
  for (int lane = 1; lane < blockDim.y; ++lane) {
#pragma unroll
    for (int i = 0; i < Count; ++i) totals[i] += of_thread[i][lane * blockDim.x + threadIdx.x];
  }
}

TM_DEVICE float sum_slabs(const float* first, Index stride, Index slabs) {
  const float* const firsts[1] = {first};
  float totals[1] = {};
  sum_slabs(firsts, stride, slabs, totals);
  return totals[0];
}

}  // namespace tmops
