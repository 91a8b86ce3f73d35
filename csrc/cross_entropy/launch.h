#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

Index cross_entropy_workspace_floats(const Gpu& gpu, const LossProblem& problem);

void cross_entropy(const Gpu& gpu, const LossProblem& problem, float* workspace, float* loss);

void cross_entropy_backward(const Gpu& gpu, const LossProblem& problem, const float* grad, void* grad_logits);

}  // namespace tmops
