#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

// Fills in the problem's axes from its sizes. Without an image, coordinates stay normalised.
void set_axes(SampleProblem& problem, Alignment alignment, bool has_image);

// For the gradient of theta.
Index sampler_workspace_floats(const SampleProblem& problem);

void affine_grid(const Gpu& gpu, const SampleProblem& problem, AnyArray grid);

void affine_grid_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray grad, float* workspace,
                          AnyArray grad_theta);

// The output and its gradient have the input's type.
void sample(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* output);

// Either gradient may be null. For a grid, `grad_input` is fp32 and starts as zeros; for theta it has the input's type.
void sample_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray input, const void* grad, float* workspace,
                     void* grad_input, AnyArray grad_points);

}  // namespace tmops
