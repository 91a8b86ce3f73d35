#pragma once

#include "../common/types.h"

namespace tmops {

enum class Activation { kNone, kRelu, kExponential, kSigmoid, kSquareplus, kSoftplus };

// Layers are numbered from 0 to `hidden`; the last has no activation.
struct MlpProblem {
  Index batch;
  int inputs, width, hidden, outputs;
  Activation activation;
  AnyArray input, weights;  // every other array with a row for each input has the input's type
};

// One layer of the layered MLP, in its padded sizes.
struct LayerGradient {
  Index batch;
  int outs, ins;
  Dtype dtype;
  Activation activation;
  const void *grad, *input;  // [batch, outs] and [batch, ins]
  void* grad_input;          // if not null, it is taken back through the activation that gave `input`, in place
};

}  // namespace tmops
