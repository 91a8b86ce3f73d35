// The image's gradient under a grid, which has no inverse: samples add their shares to fp32 sums with atomics.
#pragma once

#include "corners.cuh"

namespace tmops {

// L2 takes atomics one sector at a time, so a warp first adds up what its own lanes have in common. All must call it.
class Scatter {
 public:
  TM_DEVICE Scatter(const SampleProblem& problem, const Corners& corners, bool wanted)
      : corners_(corners), width_(problem.in.width), lane_(thread_in_block() % kWarp) {
    if (!wanted) return;
    const int cell = corners.top * (problem.in.width + 2) + corners.left;
    const int before = __shfl_up_sync(kWholeWarp, cell, 1);
    const bool follows = lane_ > 0 && (threadIdx.x || threadIdx.y);  // a lane of the same channels
    // Under a zoom, runs of lanes sample one cell. Short runs would not repay the shuffles.
    const unsigned heads = __ballot_sync(kWholeWarp, !follows || cell != before);
    in_runs_ = __popc(heads) <= kWarp / 4 && __any_sync(kWholeWarp, follows && cell == before && corners.top > -2);
    run_end_ = __ffs(heads & ~1u << lane_);
    run_end_ = run_end_ ? run_end_ - 1 : kWarp;
    // Under a smooth warp, a lane's left column is the right column of the lane before.
    takes_ = !in_runs_ && follows && cell == before + 1;
    const unsigned takers = __ballot_sync(kWholeWarp, takes_);
    in_chains_ = takers != 0;
    const bool gives = takers >> 1 >> lane_ & 1, leads = !in_runs_ || (heads >> lane_ & 1);
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      adds_[corner] = corners.exists[corner] && leads && !(corner % 2 && gives);
    }
  }

  TM_DEVICE void add(float* plane, float grad, bool wanted) const {
    float shares[4];
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) shares[corner] = corners_.weight(corner) * grad;
    if (in_runs_) {
#pragma unroll 1
      for (int distance = 1; distance < kWarp; distance *= 2) {
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          const float other = __shfl_down_sync(kWholeWarp, shares[corner], distance);
          if (lane_ + distance < run_end_) shares[corner] += other;
        }
      }
    }
#pragma unroll
    for (int left = 0; left < 4; left += 2) {
      if (in_chains_) {
        const float given = __shfl_up_sync(kWholeWarp, shares[left + 1], 1);
        if (takes_) shares[left] += given;
      }
      float* to = plane + corners_.pixel(left, width_);
      const bool adds_left = wanted && adds_[left], adds_right = wanted && adds_[left + 1];
      const bool pair = !in_chains_ && adds_left && adds_right && reinterpret_cast<Index>(to) % 8 == 0;
      const float both[2] = {shares[left], shares[left + 1]};
      if (pair) atomic_add(to, both);
      if (!pair && adds_left) atomicAdd(to, both[0]);
      if (!pair && adds_right) atomicAdd(to + 1, both[1]);
    }
  }

 private:
  const Corners& corners_;
  int width_, lane_, run_end_;
  bool in_runs_, in_chains_, takes_, adds_[4];
};

// A 16-bit image's gradient, from its sums.
__global__ void __launch_bounds__(kTileThreads) round_sums_kernel(const float* sums, Index count, AnyArray grad_input) {
  const Index first = 8 * thread_in_grid();
  if (first + 8 <= count) return store_floats(grad_input, first, load_pack<8>(sums + first));
#pragma unroll 1
  for (Index at = first; at < count; ++at) store(grad_input, at, sums[at]);
}

}  // namespace tmops
