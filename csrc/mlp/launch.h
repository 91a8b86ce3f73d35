#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

void mlp(const Gpu& gpu, const MlpProblem& problem, void* output);

// Either gradient may be null.
void mlp_backward(const Gpu& gpu, const MlpProblem& problem, void* grad, void* grad_input, AnyArray grad_weights);

}  // namespace tmops
