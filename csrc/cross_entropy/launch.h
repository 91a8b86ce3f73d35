#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

void cross_entropy(const Gpu& gpu, const LossProblem& problem, AnyArray loss);

void cross_entropy_backward(const Gpu& gpu, const LossProblem& problem, AnyArray grad, void* grad_logits);

}  // namespace tmops
