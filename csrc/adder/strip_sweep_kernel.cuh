// The adder convolution's output, and its input gradient, for 3 by 3 filters at stride 1.
//
// A block takes one tile, and a thread one column of it in 4 target channels: 576 additions for 18 loads.
#pragma once

#include "strips.cuh"
#include "sweep_kernels.cuh"

namespace tmops {

constexpr int kStripWarps = 4, kStripThreads = kStripWarps * kWarp;
constexpr int kSourcesInTurn = 2;
constexpr int kSlotPitch = 12;  // so that neighbouring lanes' 16-byte loads fall in different banks

// Carries a few source channels from global to shared memory, by way of registers while the ones before are used.
template <class T>
class HaloLoader {
 public:
  using Halos = float[kSourcesInTurn][kMostSlots * kSlotPitch];

  TM_DEVICE HaloLoader(const StripTile& tile, const Planes& planes, const T* source)
      : source_(tile.first_image(source, planes)), plane_(planes.height * planes.width), left_(planes.channels) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const auto value = tile.halo_value(thread_in_block() + i * kStripThreads);
      from_[i] = value.offset;
      to_[i] = value.row < kHaloRows ? value.slot * kSlotPitch + value.row : kHaloRows;  // which nothing uses
    }
  }

  TM_DEVICE void fetch() {
#pragma unroll
    for (int c = 0; c < kSourcesInTurn; ++c, source_ += plane_, --left_) {
#pragma unroll
      for (int i = 0; i < kValues; ++i) held_[c][i] = left_ > 0 && from_[i] >= 0 ? source_[from_[i]] : T{};
    }
  }

  TM_DEVICE void put(Halos& halos) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
#pragma unroll
      for (int c = 0; c < kSourcesInTurn; ++c) {
        if (to_[i] != kHaloRows) halos[c][to_[i]] = widen(held_[c][i]);
        totals_[i] += widen(held_[c][i]);
      }
    }
  }

  // The sum of every channel that was put, as channel 0.
  TM_DEVICE void put_totals(Halos& halos) const {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      if (to_[i] != kHaloRows) halos[0][to_[i]] = totals_[i];
    }
  }

 private:
  static constexpr int kValues = (kMostSlots * kHaloRows + kStripThreads - 1) / kStripThreads;
  const T* source_;
  int plane_, left_, from_[kValues], to_[kValues];
  T held_[kSourcesInTurn][kValues];
  float totals_[kValues] = {};
};

// [source][tap][target] for 16 channels of each kind, padded against bank conflicts.
using StripWeights = float[kStripChannels][9 * kStripChannels + 4];

// The input gradient meets the filters turned by half a circle.
template <class Term>
TM_DEVICE void load_strip_weights(const AdderProblem& problem, int first_source, int first_target, StripWeights& to) {
  with_pointer(problem.filters, [&](auto* filters) {
#pragma unroll
    for (int turn = 0; turn < kStripChannels * kStripChannels / kStripThreads; ++turn) {
      const int pair = turn * kStripThreads + thread_in_block(), k = pair / kStripChannels, c = pair % kStripChannels;
      const int filter = min(k + (Term::kBackward ? first_source : first_target), problem.out.channels - 1);
      const int channel = min(c + (Term::kBackward ? first_target : first_source), problem.in.channels - 1);
      float* taps = Term::kBackward ? &to[k][c] : &to[c][k];
#pragma unroll
      for (int tap = 0; tap < 9; ++tap) {
        const float weight = widen((filters + (filter * problem.in.channels + channel) * 9)[tap]);
        taps[(Term::kBackward ? 8 - tap : tap) * kStripChannels] = Term::prepare(weight);
      }
    }
  });
}

template <class Term, class T>
__global__ void __launch_bounds__(kStripThreads, 4)
    adder_strip_sweep_kernel(AdderProblem problem, Strips strips, const T* __restrict__ source,
                             T* __restrict__ target) {
  constexpr int kTargets = kStripChannels / kStripWarps;
  __shared__ __align__(16) typename HaloLoader<T>::Halos halos[2];
  __shared__ __align__(16) StripWeights weights;
  const unsigned groups = (strips.target.channels + kStripChannels - 1) / kStripChannels;
  const StripTile tile(strips, blockIdx.x / groups);
  HaloLoader<T> loader(tile, strips.source, source);
  loader.fetch();

  const int block_target = blockIdx.x % groups * kStripChannels, first_target = block_target + threadIdx.y * kTargets;
  const int slot = tile.slot_of(threadIdx.x) * kSlotPitch;
  // Calls `body` with each of the thread's target elements that exists, and its place in `array`.
  const auto each_target = [&](auto* array, auto body) {
    const auto column = tile.column(threadIdx.x);
    const int plane = strips.target.height * strips.target.width;
    array = tile.first_image(array, strips.target) + (column.offset + first_target * plane);
#pragma unroll
    for (int c = 0; c < kTargets; ++c, array += plane) {
      const int rows = first_target + c < strips.target.channels ? column.rows : 0;
#pragma unroll
      for (int p = 0; p < kStripRows; ++p) {
        if (p < rows) body(p, c, array[p * strips.target.width]);
      }
    }
  };

  T inputs[kStripRows][kTargets] = {};
  if (Term::kBackward) {
    each_target(static_cast<const T*>(problem.input.data), [&](int p, int c, const T& x) { inputs[p][c] = x; });
  }
  load_strip_weights<Term>(problem, 0, block_target, weights);
  float sums[kStripRows][kTargets] = {}, prepared[kStripRows][kTargets];
#pragma unroll
  for (int i = 0; i < kStripRows * kTargets; ++i) {
    prepared[i / kTargets][i % kTargets] = Term::prepare_input(widen(inputs[i / kTargets][i % kTargets]));
  }

#pragma unroll 1
  for (int first = 0, side = 0; first < strips.source.channels; first += kSourcesInTurn, side ^= 1) {
    if (first > 0 && first % kStripChannels == 0) {
      __syncthreads();
      load_strip_weights<Term>(problem, first, block_target, weights);
    }
    loader.put(halos[side]);
    __syncthreads();
    loader.fetch();
    const int count = first_target < strips.target.channels ? min(kSourcesInTurn, strips.source.channels - first) : 0;
#pragma unroll 1
    for (int c = 0; c < count; ++c) {
      const float* taps = weights[first % kStripChannels + c] + threadIdx.y * kTargets;
#pragma unroll
      for (int j = 0; j < 3; ++j) {
        const auto values = load_slot<4>(halos[side][c] + slot + j * kSlotPitch);
#pragma unroll
        for (int i = 0; i < 3; ++i) {
          const auto w = load_pack<kTargets>(taps + (3 * i + j) * kStripChannels);
#pragma unroll
          for (int n = 0; n < kStripRows * kTargets; ++n) {
            const int p = n / kTargets, t = n % kTargets;
            sums[p][t] = Term::add_term(sums[p][t], values.at[p + i], w.at[t], prepared[p][t]);
          }
        }
      }
    }
  }

  if (Term::kBackward) {
    __syncthreads();
    loader.put_totals(halos[0]);
    __syncthreads();
    const auto left = load_slot<4>(halos[0][0] + slot), middle = load_slot<4>(halos[0][0] + slot + kSlotPitch);
    const auto right = load_slot<4>(halos[0][0] + slot + 2 * kSlotPitch);
    const auto row = [&](int r) { return left.at[r] + middle.at[r] + right.at[r]; };
    each_target(target, [&](int p, int c, T& to) {
      to = narrow<T>(AdderInputGradient::finish(sums[p][c], row(p) + row(p + 1) + row(p + 2)));
    });
  } else {
    float bias[kTargets] = {};
#pragma unroll
    for (int c = 0; c < kTargets; ++c) {
      if (problem.bias.data) bias[c] = load(problem.bias, min(first_target + c, strips.target.channels - 1));
    }
    each_target(target, [&](int p, int c, T& to) { to = narrow<T>(sums[p][c] + bias[c]); });
  }
}

}  // namespace tmops
