#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

// Enough for any one of the calls below.
Index adder_workspace_floats(const Gpu& gpu, const AdderProblem& problem);

// Here and below, the bias and the arrays for gradients of parameters may be null.
void adder_conv2d(const Gpu& gpu, const AdderProblem& problem, const float* bias, float* workspace, void* output);

void adder_input_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, float* workspace,
                          void* grad_input);

void adder_filter_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, float* workspace,
                           AnyArray grad_filters, float* grad_bias);

}  // namespace tmops
