#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

Index mlp_workspace_floats(const Gpu& gpu, const MlpProblem& problem, bool backward);

void mlp(const Gpu& gpu, const MlpProblem& problem, float* workspace, void* output);

// Either gradient may be null.
void mlp_backward(const Gpu& gpu, const MlpProblem& problem, void* grad, float* workspace, void* grad_input,
                  AnyArray grad_weights);

}  // namespace tmops
