// Reductions across threads, in a fixed order. Every thread of the warp or block must call them, and gets the result.
#pragma once

#include "portability.cuh"

namespace tmops {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

TM_DEVICE int thread_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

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
// `first`, which may be null, and its first thread gets the result.
constexpr int kMostSlabLanes = 32;

TM_DEVICE float sum_slabs(const float* first, Index stride, Index slabs) {
  __shared__ float of_thread[kMostSlabLanes * kWarp];
  float total = 0.f;
  if (first) {
#pragma unroll 4
    for (Index slab = threadIdx.y; slab < slabs; slab += blockDim.y) total += first[slab * stride];
  }
  __syncthreads();  // an earlier call may still be reading
  of_thread[thread_in_block()] = total;
  __syncthreads();
#pragma unroll 4
  for (int lane = 1; threadIdx.y == 0 && lane < blockDim.y; ++lane) total += of_thread[lane * blockDim.x + threadIdx.x];
  return total;
}

}  // namespace tmops
