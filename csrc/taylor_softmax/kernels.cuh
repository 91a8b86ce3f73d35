// y = f(x) / sum f(x) along a line, or its logarithm, with f a Taylor polynomial of e^x.
#pragma once

#include "../common/line_walker.cuh"
#include "series.cuh"

namespace tmops {

// Lines that are too few to fill the GPU are cut into segments along blockIdx.y. One launch then leaves each segment's
// sums in `partials`, and a second adds those up and writes.
struct Segments {
  int length;
  float* partials;  // [line][segment][2], or null for whole lines
  bool summed;
};

// Gives `sums` their totals over the line, where `add(x, g)` adds one element to them. False ends the first launch.
template <int Count, class Walker, class Add>
TM_DEVICE bool sum_line(Walker& walker, const Segments& segments, float (&sums)[Count], Add add) {
  float* partials = segments.partials + 2 * walker.line() * gridDim.y;
  if (segments.summed) {
    walker.hold_last();
    walker.share(gridDim.y, [&](int segment) {
#pragma unroll
      for (int i = 0; i < Count; ++i) sums[i] += partials[2 * segment + i];
    });
  } else {
    walker.scan([&](int, float x, float g) { add(x, g); });
  }
  const bool writes = segments.summed || !segments.partials;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    sums[i] = walker.combine(sums[i], Sum());
    if (!writes && walker.leads()) partials[2 * blockIdx.y + i] = sums[i];
  }
  return writes;
}

template <class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads)
    taylor_softmax_kernel(Segments segments, Lines lines, const T* __restrict__ input, int order, bool log,
                          T* __restrict__ output) {
  LineWalker<T, Rows> walker(lines, blockIdx.x, segments.length, input);
  float total[1] = {};
  if (!sum_line(walker, segments, total, [&](float x, float) { total[0] += Series(x, order).value; })) return;
  const float scale = 1.f / total[0];
  walker.write(output, [&](int, float x, float) {
    const float y = Series(x, order).value * scale;
    return log ? __logf(y) : y;
  });
}

template <class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads)
    taylor_softmax_backward_kernel(Segments segments, Lines lines, const T* __restrict__ input,
                                   const T* __restrict__ grad, int order, bool log, T* __restrict__ grad_input) {
  // Last lines first: if the forward was recent, they are still in L2.
  LineWalker<T, Rows, 2> walker(lines, gridDim.x - 1 - blockIdx.x, segments.length, input, grad);
  float sums[2] = {};  // of f, and of the gradient that it weighs
  const auto add = [&](float x, float g) {
    const float value = Series(x, order).value;
    sums[0] += value;
    sums[1] = fmaf(g, log ? 1.f : value, sums[1]);
  };
  if (!sum_line(walker, segments, sums, add)) return;
  const float scale = 1.f / sums[0], mean = sums[1] * scale;
  walker.write(grad_input, [&](int, float x, float g) {
    const Series series(x, order);
    return series.slope * (log ? g * fast_reciprocal(series.value) - mean : (g - mean) * scale);
  });
}

}  // namespace tmops
