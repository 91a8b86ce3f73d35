#pragma once

#include "../common/memory.cuh"
#include "problem.h"

namespace tmops {

TM_DEVICE float activate(Activation activation, float a) {
  const float sharp = 10.f * a;  // squareplus and softplus are ten times sharper than their textbook forms
  switch (activation) {
    case Activation::kRelu: return rectified(a);
    case Activation::kExponential: return fast_exp(a);
    case Activation::kSigmoid: return fast_reciprocal(1.f + fast_exp(-a));
    case Activation::kSquareplus: {
      // Written so that nothing cancels for negative a.
      const float square = fmaf(sharp, sharp, 4.f);
      return rectified(a) + 0.2f * fast_reciprocal(fmaf(square, rsqrtf(square), fabsf(sharp)));
    }
    case Activation::kSoftplus: return rectified(a) + 0.1f * __logf(1.f + fast_exp(-fabsf(sharp)));
    default: return a;
  }
}

// Takes the gradient of the activation's output `h` to that of its input.
TM_DEVICE float deactivate(Activation activation, float h, float grad) {
  const float sharp = 10.f * h;
  switch (activation) {
    case Activation::kRelu: return h == 0.f ? 0.f : grad;
    case Activation::kExponential: return grad * h;
    case Activation::kSigmoid: return grad * h * (1.f - h);
    case Activation::kSquareplus: return grad * sharp * sharp * fast_reciprocal(fmaf(sharp, sharp, 1.f));
    case Activation::kSoftplus: return grad * (1.f - fast_exp(-sharp));
    default: return grad;
  }
}

// Calls `body` with the activation as a constant, so that a loop inside it is compiled without the choice.
template <class Body>
TM_DEVICE void with_activation(Activation activation, Body body) {
  switch (activation) {
    case Activation::kRelu: return body(Activation::kRelu);
    case Activation::kExponential: return body(Activation::kExponential);
    case Activation::kSigmoid: return body(Activation::kSigmoid);
    case Activation::kSquareplus: return body(Activation::kSquareplus);
    case Activation::kSoftplus: return body(Activation::kSoftplus);
    default: return;
  }
}

template <int N>
TM_DEVICE Pack<float, N> activate(Activation activation, Pack<float, N> a) {
  with_activation(activation, [&](Activation known) {
#pragma unroll
    for (int i = 0; i < N; ++i) a.at[i] = activate(known, a.at[i]);
  });
  return a;
}

template <int N>
TM_DEVICE Pack<float, N> deactivate(Activation activation, const Pack<float, N>& h, Pack<float, N> grad) {
  with_activation(activation, [&](Activation known) {
#pragma unroll
    for (int i = 0; i < N; ++i) grad.at[i] = deactivate(known, h.at[i], grad.at[i]);
  });
  return grad;
}

}  // namespace tmops
