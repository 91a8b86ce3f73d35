// Reductions across threads, in a fixed order. Every thread of the warp or block must call them, and gets the result.
#pragma once

#include "portability.cuh"

namespace tmops {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

struct Sum {
  TM_DEVICE float operator()(float a, float b) const { return a + b; }
};

struct Max {
  TM_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Reduces each run of `lanes` neighbours, a power of two.
template <class Op>
TM_DEVICE float warp_reduce(float value, Op op, int lanes = kWarp) {
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = op(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

// The block must hold a power of two of whole warps.
template <class Op>
TM_DEVICE float block_reduce(float value, Op op) {
  __shared__ float of_warp[kWarp];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const int warps = blockDim.x * blockDim.y / kWarp;
  value = warp_reduce(value, op);
  __syncthreads();  // an earlier call may still be reading
  if (thread % kWarp == 0) of_warp[thread / kWarp] = value;
  __syncthreads();
  return warp_reduce(of_warp[thread & (warps - 1)], op, warps);
}

}  // namespace tmops
