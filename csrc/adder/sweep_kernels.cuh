// The adder convolution's output, and its input gradient.
//
// Both give each target pixel and channel a sum, over taps and source channels, of a term that costs two instructions.
// That is bound by instruction issue, so a thread keeps a few pixels by 16 channels in registers and spends little on
// anything else. Sources come straight from L1: staging them in shared memory would cost more instructions than it
// saves.
#pragma once

#include "../common/reduce.cuh"
#include "problem.h"
#include "streams.cuh"

namespace tmops {

constexpr int kSweepWarps = 4;

// A block takes one tile of target channels, and some pixels of one phase.
struct SweepGrid {
  int tiles;
  int phases_down, phases_across;
  int rows, columns;  // of one phase
  int splits;         // warps that share pixels and divide the source channels among them
  // If blocks are still too few, those along blockIdx.y divide the filters' rows and the source channels further. Each
  // then leaves an fp32 copy of the target in `slabs`, which is otherwise null.
  int row_parts, channel_parts;
  float* slabs;
};

// Along one axis, target pixel t of a phase lies at `spacing * t + phase`. Its n-th tap is filter position
// `first_tap + spacing * n`, and reads source position `step * t + origin + direction * n`.
struct SweepAxis {
  int spacing, first_tap, step, origin, direction;
};

struct AdderOutput {
  static constexpr int kPixels = 4, kChannels = 16;  // for each thread
  static constexpr bool kBackward = false;
  float sums[kPixels][kChannels] = {};

  static TM_DEVICE SweepAxis axis(const AdderProblem& problem, int) {
    return {1, 0, problem.stride, -problem.padding, 1};
  }
  static TM_DEVICE float prepare(float weight) { return weight; }
  static TM_DEVICE float prepare_input(float) { return 0.f; }
  // Padding reads as zero, and still counts.
  static TM_DEVICE float add_term(float sum, float x, float weight, float) { return sum - fabsf(x - weight); }

  TM_DEVICE void set_input(int, int, float) {}
  TM_DEVICE void add(int pixel, float x, const Pack<float, kChannels>& weights) {
#pragma unroll
    for (int c = 0; c < kChannels; ++c) sums[pixel][c] = add_term(sums[pixel][c], x, weights.at[c], 0.f);
  }
  TM_DEVICE float result(int pixel, int c) const { return sums[pixel][c]; }
};

// clip(w - x, -1, 1) = 2 saturate((w/2 + 1/2) - x/2) - 1, and an addition saturates for free.
struct AdderInputGradient {
  static constexpr int kPixels = 2, kChannels = 16;
  static constexpr bool kBackward = true;
  float sums[kPixels][kChannels] = {}, totals[kPixels] = {}, halves[kPixels][kChannels];

  // Input pixels that are equal modulo the stride meet the same taps. Taking them together wastes no term.
  static TM_DEVICE SweepAxis axis(const AdderProblem& problem, int phase) {
    const int padded = phase + problem.padding;
    return {problem.stride, padded % problem.stride, 1, padded / problem.stride, -1};
  }
  static TM_DEVICE float prepare(float weight) { return fmaf(weight, 0.5f, 0.5f); }
  static TM_DEVICE float prepare_input(float x) { return __fmul_rn(0.5f, x); }
  static TM_DEVICE float add_term(float sum, float g, float weight, float half) {
    return fmaf(g, __saturatef(weight - half), sum);
  }
  static TM_DEVICE float finish(float sum, float total_of_g) { return fmaf(2.f, sum, -total_of_g); }

  TM_DEVICE void set_input(int pixel, int c, float x) { halves[pixel][c] = prepare_input(x); }
  TM_DEVICE void add(int pixel, float g, const Pack<float, kChannels>& weights) {
    totals[pixel] += g;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) sums[pixel][c] = add_term(sums[pixel][c], g, weights.at[c], halves[pixel][c]);
  }
  TM_DEVICE float result(int pixel, int c) const { return finish(sums[pixel][c], totals[pixel]); }
};

// Rewrites the filters as fp32 [tile][tap][source channel][target channel in the tile], the order a sweep reads.
template <class Term>
__global__ void pack_filters_kernel(AdderProblem problem, unsigned count, float* packed) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= count) return;
  const unsigned sources = Term::kBackward ? problem.out.channels : problem.in.channels;
  const unsigned taps = problem.size * problem.size, row = at / Term::kChannels;
  const int source = row % sources, tap = row / sources % taps;
  const int target = row / sources / taps * Term::kChannels + at % Term::kChannels;
  const int filter = Term::kBackward ? source : target, channel = Term::kBackward ? target : source;
  const bool exists = filter < problem.out.channels && channel < problem.in.channels;
  packed[at] =
      exists ? Term::prepare(load(problem.filters, (filter * problem.in.channels + channel) * taps + tap)) : 0.f;
}

template <class Term, class T>
__global__ void __launch_bounds__(kSweepWarps* kWarp, 4)
    adder_sweep_kernel(AdderProblem problem, SweepGrid grid, const T* __restrict__ source,
                       const float* __restrict__ packed, T* __restrict__ target) {
  constexpr int kPixels = Term::kPixels, kChannels = Term::kChannels;
  const Planes from = Term::kBackward ? problem.out : problem.in, to = Term::kBackward ? problem.in : problem.out;
  const int from_plane = from.height * from.width, to_plane = to.height * to.width;

  const unsigned phases = Term::kBackward ? grid.phases_down * grid.phases_across : 1;
  const unsigned tile = blockIdx.x % grid.tiles, phase = blockIdx.x / grid.tiles % phases;
  const int phase_y = phase / grid.phases_across, phase_x = phase % grid.phases_across;
  const SweepAxis down = Term::axis(problem, phase_y), across = Term::axis(problem, phase_x);
  const int first_channel = tile * kChannels, channels = min(kChannels, to.channels - first_channel);
  const int part = threadIdx.y % grid.splits;

  const unsigned per_image = grid.rows * grid.columns;
  const Index warp = static_cast<Index>(blockIdx.x / grid.tiles / phases) * kSweepWarps + threadIdx.y;
  const Index first_pixel = (warp >> (grid.splits / 2)) * (kPixels * kWarp);
  const Index first_image = first_pixel / per_image;
  int image[kPixels], y[kPixels], x[kPixels];
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    const unsigned pixel = static_cast<unsigned>(first_pixel - first_image * per_image) + p * kWarp + threadIdx.x;
    image[p] = pixel / per_image;
    y[p] = pixel % per_image / grid.columns;
    x[p] = pixel % per_image % grid.columns;
    const bool exists = first_image + image[p] < problem.batch && y[p] * down.spacing + phase_y < to.height &&
                        x[p] * across.spacing + phase_x < to.width;
    if (!exists) image[p] = -1;
  }
  const auto target_offset = [&](int p) {
    return ((first_image + image[p]) * to.channels + first_channel) * to_plane +
           ((y[p] * down.spacing + phase_y) * to.width + x[p] * across.spacing + phase_x);
  };

  Term term;
  if (Term::kBackward) {
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      Stream<T> input;
      input.open(image[p] >= 0, static_cast<const T*>(problem.input.data) + target_offset(p), to_plane);
#pragma unroll
      for (int c = 0; c < kChannels; ++c) term.set_input(p, c, widen(c < channels ? *input.next() : T{}));
    }
  }

  struct Operands {
    Pack<float, kChannels> weights;
    T values[kPixels];
  };
  const int parts = grid.channel_parts * grid.splits, share = (from.channels + parts - 1) / parts;
  const int begin = (blockIdx.y / grid.row_parts * grid.splits + part) * share,
            count = min(share, from.channels - begin);
  const Index from_image = static_cast<Index>(from.channels) * from_plane;
  source += first_image * from_image + static_cast<Index>(begin) * from_plane;
#pragma unroll 1
  for (int n = blockIdx.y % grid.row_parts; down.first_tap + n * down.spacing < problem.size; n += grid.row_parts) {
    const int i = down.first_tap + n * down.spacing, dy = down.origin + n * down.direction;
#pragma unroll 1
    for (int j = across.first_tap, dx = across.origin; j < problem.size; j += across.spacing, dx += across.direction) {
      const T* values[kPixels];
      bool inside[kPixels];
#pragma unroll
      for (int p = 0; p < kPixels; ++p) {
        const unsigned row = y[p] * down.step + dy, column = x[p] * across.step + dx;
        inside[p] = image[p] >= 0 && row < from.height && column < from.width;
        values[p] = source + image[p] * from_image + (row * from.width + column);
      }
      const unsigned tap = (tile * problem.size + i) * problem.size + j;
      const auto* weights = reinterpret_cast<const Pack<float, kChannels>*>(packed) + (tap * from.channels + begin);
      const auto fetch = [&](Operands& operands) {
        operands.weights = *weights++;
#pragma unroll
        for (int p = 0; p < kPixels; ++p) {
          if (inside[p]) operands.values[p] = *values[p];
          values[p] += from_plane;
        }
      };
      in_pairs<Operands>(count, fetch, [&](const Operands& operands) {
#pragma unroll
        for (int p = 0; p < kPixels; ++p) term.add(p, widen(operands.values[p]), operands.weights);
      });
    }
  }

  // Warps that split the sources add up in the first of them.
  __shared__ float results[kSweepWarps - 1][kPixels * kChannels][kWarp];
  float totals[kPixels * kChannels];
#pragma unroll
  for (int i = 0; i < kPixels * kChannels; ++i) totals[i] = term.result(i / kChannels, i % kChannels);
  if (part > 0) {
#pragma unroll
    for (int i = 0; i < kPixels * kChannels; ++i) results[threadIdx.y - 1][i][threadIdx.x] = totals[i];
  }
  if (grid.splits > 1) __syncthreads();
  if (part > 0) return;
#pragma unroll 1
  for (int other = 1; other < grid.splits; ++other) {
#pragma unroll
    for (int i = 0; i < kPixels * kChannels; ++i) totals[i] += results[threadIdx.y + other - 1][i][threadIdx.x];
  }
  float offsets[kChannels] = {};
  if (!Term::kBackward && problem.bias.data && blockIdx.y == 0) {
    with_pointer(problem.bias, [&](auto* bias) {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) offsets[c] = widen(bias[first_channel + min(c, channels - 1)]);
    });
  }
  const auto write = [&](auto* array, auto element) {
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      if (image[p] < 0) continue;
      auto* output = array + target_offset(p);
#pragma unroll
      for (int c = 0; c < kChannels; ++c, output += to_plane) {
        if (c < channels) *output = narrow<decltype(element)>(totals[p * kChannels + c] + offsets[c]);
      }
    }
  };
  if (grid.slabs) return write(grid.slabs + blockIdx.y * problem.batch * to.channels * to_plane, 0.f);
  write(target, T{});
}

__global__ void __launch_bounds__(kWarp* kMostSlabLanes)
    adder_add_parts_kernel(const float* slabs, int count, Index size, AnyArray target) {
  const Index at = thread_in_grid();
  const float total = sum_slabs(at < size ? slabs + at : nullptr, size, count);
  if (threadIdx.y == 0 && at < size) store(target, at, total);
}

}  // namespace tmops
