// The image's gradient under a grid, which has no inverse: samples add their shares to fp32 sums with atomics.
#pragma once

#include "corners.cuh"

namespace tmops {

// Sums are [N, C, slots], and ordinarily each pixel has its own slot. A 16-bit image with few samples would spend most
// of its time zeroing and rounding those. Then a slot is a corner of a sample, and a pixel borrows one that touches it.
struct PixelSums {
  float* data;
  int slots;
  int* slot_of;       // [N, pixels], set only where touched; null if pixels have their own
  unsigned* touched;  // a bit for each of those
};

// L2 takes atomics one sector at a time, so a warp first adds up what its own lanes have in common. All must call it.
class Scatter {
 public:
  TM_DEVICE Scatter(const SampleProblem& problem, const Corners& corners, const PixelSums& sums, Index image)
      : corners_(corners), lane_(thread_in_block() % kWarp) {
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
      slot_[corner] = corners.pixel(corner, problem.in.width);
      if (sums.slot_of && adds_[corner]) {
        slot_[corner] = sums.slot_of[image * (problem.in.height * problem.in.width) + slot_[corner]];
      }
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
      float* to = plane + slot_[left];
      const bool adds_left = wanted && adds_[left], adds_right = wanted && adds_[left + 1];
      const bool pair = !in_chains_ && adds_left && adds_right && slot_[left + 1] == slot_[left] + 1 &&
                        reinterpret_cast<Index>(to) % 8 == 0;
      const float both[2] = {shares[left], shares[left + 1]};
      if (pair) atomic_add(to, both);
      if (!pair && adds_left) atomicAdd(to, both[0]);
      if (!pair && adds_right) atomicAdd(plane + slot_[left + 1], both[1]);
    }
  }

 private:
  const Corners& corners_;
  int lane_, run_end_, slot_[4];
  bool in_runs_, in_chains_, takes_, adds_[4];
};

// Of the corners that touch one pixel, whichever writes last lends its slot.
__global__ void __launch_bounds__(kTileThreads)
    lend_slots_kernel(SampleProblem problem, Tiling tiling, PixelSums sums) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Corners corners(problem, map, tile.image, row, tile.column);
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      if (!corners.exists[corner]) continue;
      const Index pixel = static_cast<Index>(tile.image) * (problem.in.height * problem.in.width) +
                          corners.pixel(corner, problem.in.width);
      sums.slot_of[pixel] = 2 * ((corner / 2 * problem.rows + row) * problem.columns + tile.column) + corner % 2;
      atomicOr(sums.touched + pixel / 32, 1u << pixel % 32);
    }
  });
}

constexpr int kRoundedChannels = 8;

// Writes the whole gradient from the sums. A thread takes Width pixels, which divides a plane, in a few channels.
template <class T, int Width>
__global__ void __launch_bounds__(kTileThreads, 4)
    round_sums_kernel(SampleProblem problem, PixelSums sums, T* __restrict__ grad_input) {
  const int plane = problem.in.height * problem.in.width, channels = problem.in.channels;
  const unsigned chunks = (channels + kRoundedChannels - 1) / kRoundedChannels;
  const Index thread = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x, chunk = thread / (plane / Width);
  const int pixel = (thread - chunk * (plane / Width)) * Width;
  const Index image = chunk / chunks, first_pixel = image * plane + pixel;
  if (image >= problem.batch) return;
  const int first = (chunk - image * chunks) * kRoundedChannels, end = min(first + kRoundedChannels, channels);
  const unsigned touched = sums.slot_of ? sums.touched[first_pixel / 32] >> first_pixel % 32 : 0;
  int slots[Width];
#pragma unroll
  for (int i = 0; i < Width; ++i) slots[i] = touched >> i & 1 ? sums.slot_of[first_pixel + i] : -1;
#pragma unroll 2
  for (int c = first; c < end; ++c) {
    const float* __restrict__ from = sums.data + (image * channels + c) * sums.slots;
    Pack<float, Width> values = {};
    if (!sums.slot_of) values = load_pack<Width>(from + pixel);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (slots[i] >= 0) values.at[i] = __ldg(from + slots[i]);
    }
    store_floats(grad_input + ((image * channels + c) * plane + pixel), values);
  }
}

}  // namespace tmops
