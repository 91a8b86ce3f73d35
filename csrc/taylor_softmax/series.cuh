#pragma once

#include "../common/portability.cuh"

namespace tmops {

// The Taylor polynomial of e^x of even `order`, and its derivative, by Horner's rule.
struct Series {
  float value, slope;

  TM_DEVICE Series(float x, int order) {
    // What multiplies x^2/2 in each: nothing is left to loop over at the usual order, 2.
    float value_tail = 1.f, slope_tail = 0.f;
#pragma unroll 1
    for (float k = order; k > 2.f; k -= 1.f) {
      const float factor = x * fast_reciprocal(k);
      value_tail = fmaf(factor, value_tail, 1.f);
      slope_tail = fmaf(factor, slope_tail, 1.f);
    }
    value = fmaf(x, fmaf(0.5f * x, value_tail, 1.f), 1.f);
    slope = fmaf(x, fmaf(0.5f * x, slope_tail, 1.f), 1.f);
  }
};

}  // namespace tmops
