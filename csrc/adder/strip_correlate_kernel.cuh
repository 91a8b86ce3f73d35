// The sums of g x and of g behind the filter gradient, for 3 by 3 filters at stride 1. filter_kernels.cuh finishes
// them.
//
// A block takes 16 filters by 16 channels through every few tiles, and leaves one slab. Its warps divide a tile's
// columns, and a lane keeps all taps of 4 filters by 2 channels, so every load from shared memory is a broadcast.
#pragma once

#include "strips.cuh"

namespace tmops {

constexpr int kCorrelateWarps = 8, kCorrelateThreads = kCorrelateWarps * kWarp;

// The padding puts the channels that a warp reads together in different banks.
union CorrelateMemory {
  struct {
    float grads[kStripChannels][kWarp * kStripRows + 4];
    float halos[kStripChannels][kMostSlots * kHaloRows + 2];
  } tile;
  float of_warp[kCorrelateWarps][kStripChannels * kStripChannels / 2 * 9];
};

template <class T>
__global__ void __launch_bounds__(kCorrelateThreads, 2)
    adder_strip_correlate_kernel(Strips strips, int slab_count, const T* __restrict__ input, const T* __restrict__ grad,
                                 float* __restrict__ slabs) {
  __shared__ __align__(16) CorrelateMemory memory;
  const Planes in = strips.source, out = strips.target;
  const unsigned across = (in.channels + kStripChannels - 1) / kStripChannels;
  const unsigned down = (out.channels + kStripChannels - 1) / kStripChannels;
  const int first_channel = blockIdx.x % across * kStripChannels;
  const int first_filter = blockIdx.x / across % down * kStripChannels, slab = blockIdx.x / across / down;
  const int lane_filter = threadIdx.x % 4, lane_channel = threadIdx.x / 4;  // and every 4th, and 8th, after them

  float sums[2][4][9] = {}, grad_sums[2] = {};
#pragma unroll 1
  for (unsigned index = slab; index < strips.tiles; index += slab_count) {
    const StripTile tile(strips, index);
    const auto column = tile.column(threadIdx.x);
    T grads[2][kStripRows];
#pragma unroll
    for (int f = 0; f < 2; ++f) {
      const int filter = first_filter + threadIdx.y + f * kCorrelateWarps,
                rows = filter < out.channels ? column.rows : 0;
      const T* from = tile.first_image(grad, out) + (column.offset + filter * out.height * out.width);
#pragma unroll
      for (int p = 0; p < kStripRows; ++p) grads[f][p] = p < rows ? from[p * out.width] : T{};
    }
#pragma unroll
    for (int turn = 0; turn * kCorrelateThreads < kMostSlots * kHaloRows; ++turn) {
      const auto value = tile.halo_value(turn * kCorrelateThreads + thread_in_block());
      const T* from = tile.first_image(input, in) + (value.offset + first_channel * in.height * in.width);
      const int channels = value.offset < 0 ? 0 : in.channels - first_channel;
      T held[kStripChannels];
#pragma unroll
      for (int c = 0; c < kStripChannels; ++c) held[c] = c < channels ? from[c * in.height * in.width] : T{};
      if (turn == 0) {
        __syncthreads();  // the tile before may still be in use
#pragma unroll
        for (int f = 0; f < 2; ++f) {
          Pack<float, kStripRows> wide;
#pragma unroll
          for (int p = 0; p < kStripRows; ++p) grad_sums[f] += wide.at[p] = widen(grads[f][p]);
          store_pack(&memory.tile.grads[threadIdx.y + f * kCorrelateWarps][threadIdx.x * kStripRows], wide);
        }
      }
      if (value.row >= kHaloRows) continue;
#pragma unroll
      for (int c = 0; c < kStripChannels; ++c)
        memory.tile.halos[c][value.slot * kHaloRows + value.row] = widen(held[c]);
    }
    __syncthreads();

#pragma unroll 1
    for (int x = threadIdx.y; x < kWarp; x += kCorrelateWarps) {
      Pack<float, kStripRows> g[4];
#pragma unroll
      for (int f = 0; f < 4; ++f) g[f] = load_pack<kStripRows>(&memory.tile.grads[lane_filter + 4 * f][x * kStripRows]);
      const float* slot = &memory.tile.halos[lane_channel][tile.slot_of(x) * kHaloRows];
#pragma unroll
      for (int part = 0; part < 6; ++part) {
        const int c = part / 3, j = part % 3;
        const auto values = load_slot<2>(slot + c * 8 * (kMostSlots * kHaloRows + 2) + j * kHaloRows);
#pragma unroll
        for (int p = 0; p < kStripRows; ++p) {
#pragma unroll
          for (int n = 0; n < 12; ++n) {
            float& sum = sums[c][n % 4][n / 4 * 3 + j];
            sum = fmaf(g[n % 4].at[p], values.at[p + n / 4], sum);
          }
        }
      }
    }
  }

  const int weights = out.channels * in.channels * 9;
  slabs += static_cast<Index>(slab) * (weights + out.channels);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int filter = first_filter + threadIdx.y + half * kCorrelateWarps;
    const float grad_sum = warp_reduce(grad_sums[half], Sum());
    if (first_channel == 0 && threadIdx.x == 0 && filter < out.channels) slabs[weights + filter] = grad_sum;

    constexpr int kRun = 8 * 9;  // of one filter's weights, in this half of the channels
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 4 * 9; ++n) {
      memory.of_warp[threadIdx.y][(lane_filter + n / 9 * 4) * kRun + lane_channel * 9 + n % 9] =
          sums[half][n / 9][n % 9];
    }
    __syncthreads();
#pragma unroll 1
    for (int at = thread_in_block(); at < kStripChannels * kRun; at += kCorrelateThreads) {
      float total = 0.f;
#pragma unroll
      for (int warp = 0; warp < kCorrelateWarps; ++warp) total += memory.of_warp[warp][at];
      const int k = first_filter + at / kRun, within = (first_channel + 8 * half) * 9 + at % kRun;
      if (k < out.channels && within < in.channels * 9) slabs[k * in.channels * 9 + within] = total;
    }
  }
}

}  // namespace tmops
