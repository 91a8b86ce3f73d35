#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

void adder_conv2d(const Gpu& gpu, const AdderProblem& problem, void* output);

void adder_input_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, void* grad_input);

// Either gradient may be null.
void adder_filter_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, AnyArray grad_filters,
                           AnyArray grad_bias);

}  // namespace tmops
