// The adder convolution's filter gradient: G = sum g (x - w) = sum g x - w sum g, rescaled to a fixed norm.
//
// The first sum is an ordinary convolution's weight gradient. No atomics are used, so every run gives the same bits.
#pragma once

#include "../common/reduce.cuh"
#include "problem.h"
#include "streams.cuh"

namespace tmops {

constexpr int kFilterWarps = 4;
constexpr int kFiltersPerWarp = 8;

// A warp takes 8 filters by one patch: Side by Side taps of Depth channels.
//
// A lane stays at one output pixel and steps through the batch, so where its taps lie, and which are padding, is worked
// out once. Images too small to fill a warp are taken a stack at a time. A step is one group of 32 places in one stack;
// steps are numbered stack first, and each slab takes a run of them. It holds its sums of g x, shaped like the
// filters, then its sums of g.
struct FilterGrid {
  int patches_across, patches, filter_tiles;
  int slabs, weights;
  int stack;  // images
  Index stacks, steps, steps_per_slab;
};

template <class T, int Side, int Depth>
__global__ void __launch_bounds__(kFilterWarps* kWarp, 3)
    adder_correlate_kernel(AdderProblem problem, FilterGrid grid, const T* __restrict__ input,
                           const T* __restrict__ grad, float* __restrict__ slabs) {
  constexpr int kTaps = Depth * Side * Side;
  const Planes in = problem.in, out = problem.out;
  const int in_plane = in.height * in.width, out_plane = out.height * out.width;
  const unsigned patch_blocks = (grid.patches + kFilterWarps - 1) / kFilterWarps;
  const int patch = blockIdx.x % patch_blocks * kFilterWarps + threadIdx.y;
  if (patch >= grid.patches) return;
  const int first_filter = blockIdx.x / patch_blocks % grid.filter_tiles * kFiltersPerWarp;
  const int slab = blockIdx.x / patch_blocks / grid.filter_tiles;
  const int first_j = patch % grid.patches_across * Side;
  const int first_i = patch / grid.patches_across % grid.patches_across * Side;
  const int first_channel = patch / grid.patches_across / grid.patches_across * Depth;

  struct Operands {
    T g[kFiltersPerWarp], x[kTaps];
  };
  float sums[kTaps + 1][kFiltersPerWarp] = {};  // the last row sums g alone
  const auto accumulate = [&](const Operands& operands) {
#pragma unroll
    for (int k = 0; k < kFiltersPerWarp; ++k) {
      const float g = widen(operands.g[k]);
      sums[kTaps][k] += g;
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) sums[tap][k] = fmaf(g, widen(operands.x[tap]), sums[tap][k]);
    }
  };

  const int last_filter = min(kFiltersPerWarp, out.channels - first_filter) - 1;
  int steps_left = min(grid.steps_per_slab, grid.steps - slab * grid.steps_per_slab);
  int group = slab * grid.steps_per_slab / grid.stacks;
  Index first_stack = slab * grid.steps_per_slab - group * grid.stacks;
#pragma unroll 1
  for (; steps_left > 0; ++group, first_stack = 0) {
    const int run = min(static_cast<Index>(steps_left), grid.stacks - first_stack);
    steps_left -= run;
    const unsigned place = group * kWarp + threadIdx.x, in_stack = place / out_plane, pixel = place % out_plane;
    const Index image = first_stack * grid.stack + in_stack;
    const int top = pixel / out.width * problem.stride + (first_i - problem.padding);
    const int left = pixel % out.width * problem.stride + (first_j - problem.padding);
    const T* corner =
        input + (image * in.channels + first_channel) * in_plane + (static_cast<Index>(top) * in.width + left);
    Stream<T> rows[Depth * Side];
#pragma unroll
    for (int r = 0; r < Depth * Side; ++r) {
      const int c = r / Side, i = r % Side;
      rows[r].open(first_channel + c < in.channels && static_cast<unsigned>(top + i) < in.height,
                   corner + (static_cast<Index>(c) * in_plane + i * in.width), grid.stack * in.channels * in_plane);
    }
    const T* g = grad + (image * out.channels + first_filter) * out_plane + pixel;
    const auto fetch = [&](Operands& operands) {
#pragma unroll
      for (int k = 0; k < kFiltersPerWarp; ++k) operands.g[k] = g[min(k, last_filter) * out_plane];
      g += grid.stack * out.channels * out_plane;
#pragma unroll
      for (int r = 0; r < Depth * Side; ++r) {
        const T* run = rows[r].next();
#pragma unroll
        for (int j = 0; j < Side; ++j) {
          if (static_cast<unsigned>(left + j) < in.width) operands.x[r * Side + j] = run[j];
        }
      }
    };
    // The last stack may be short.
    const int count = run - (image + static_cast<Index>(run - 1) * grid.stack >= problem.batch);
    in_pairs<Operands>(in_stack < grid.stack ? count : 0, fetch, accumulate);
  }

  slabs += static_cast<Index>(slab) * (grid.weights + out.channels);
  const int filter = first_filter + threadIdx.x;
#pragma unroll
  for (int tap = 0; tap <= kTaps; ++tap) {
    const float total = warp_sums(sums[tap], threadIdx.x);
    if (threadIdx.x >= kFiltersPerWarp || filter >= out.channels) continue;
    const int channel = first_channel + tap / (Side * Side), i = first_i + tap / Side % Side, j = first_j + tap % Side;
    if (tap == kTaps) {
      if (patch == 0) slabs[grid.weights + filter] = total;
    } else if (channel < in.channels && i < problem.size && j < problem.size) {
      slabs[((filter * in.channels + channel) * problem.size + i) * problem.size + j] = total;
    }
  }
}

// Adds the slabs into G and the bias gradient, and leaves each warp's sum of G^2.
__global__ void __launch_bounds__(kWarp* kMostSlabLanes)
    adder_collect_kernel(AdderProblem problem, int weights, const float* slabs, int count, float* raw, float* squares,
                         AnyArray grad_bias) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x, per_filter = weights / problem.out.channels;
  const bool exists = at < weights;
  const float weight = exists ? load(problem.filters, at) : 0.f;
  const float* const firsts[2] = {exists ? slabs + at : nullptr, slabs + weights + at / per_filter};
  float sums[2] = {};  // of g x, and of g
  sum_slabs(firsts, weights + problem.out.channels, count, sums);
  if (threadIdx.y != 0) return;
  const float value = fmaf(-weight, sums[1], sums[0]);
  if (exists) {
    raw[at] = value;
    if (grad_bias.data && at % per_filter == 0) store(grad_bias, at / per_filter, sums[1]);
  }
  const float total = warp_reduce(value * value, Sum());
  if (exists && at % kWarp == 0) squares[at / kWarp] = total;
}

// AdderNet's adaptive learning rate: the gradient leaves with a root mean square of 1/5.
__global__ void __launch_bounds__(1024)
    adder_rescale_kernel(const float* raw, int weights, const float* squares, AnyArray grad_filters) {
  float total = 0.f;
  for (int i = threadIdx.x; i * kWarp < weights; i += blockDim.x) total += squares[i];
  const float norm = sqrtf(block_reduce(total, Sum()));
  const float scale = 0.2f * sqrtf(weights) / (norm < 1e-12f ? 1e-12f : norm);
#pragma unroll 1
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < weights; at += gridDim.x * blockDim.x) {
    store(grad_filters, at, raw[at] * scale);
  }
}

}  // namespace tmops
