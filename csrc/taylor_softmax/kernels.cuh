// y = f(x) / sum f(x) along a line, or its logarithm, with f a Taylor polynomial of e^x.
#pragma once

#include "../common/line_walker.cuh"
#include "series.cuh"

namespace tmops {

template <class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads)
    taylor_softmax_kernel(Lines lines, const T* __restrict__ input, int order, bool log, T* __restrict__ output) {
  LineWalker<T, Rows> walker(lines, blockIdx.x, input);
  float total = 0.f;
  walker.scan([&](int, float x, float) { total += Series(x, order).value; });
  const float scale = 1.f / walker.combine(total, Sum());
  walker.write(output, [&](int, float x, float) {
    const float y = Series(x, order).value * scale;
    return log ? __logf(y) : y;
  });
}

template <class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads)
    taylor_softmax_backward_kernel(Lines lines, const T* __restrict__ input, const T* __restrict__ grad, int order,
                                   bool log, T* __restrict__ grad_input) {
  // Last lines first: if the forward was recent, they are still in L2.
  LineWalker<T, Rows, 2> walker(lines, gridDim.x - 1 - blockIdx.x, input, grad);
  float total = 0.f, weighted = 0.f;
  walker.scan([&](int, float x, float g) {
    const float value = Series(x, order).value;
    total += value;
    weighted = fmaf(g, log ? 1.f : value, weighted);
  });
  const float scale = 1.f / walker.combine(total, Sum());
  const float mean = walker.combine(weighted, Sum()) * scale;
  walker.write(grad_input, [&](int, float x, float g) {
    const Series series(x, order);
    return series.slope * (log ? g * fast_reciprocal(series.value) - mean : (g - mean) * scale);
  });
}

}  // namespace tmops
