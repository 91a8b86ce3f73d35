#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

// Fills in the problem's axes from its sizes. Without an image, coordinates stay normalised.
void set_axes(SampleProblem& problem, Alignment alignment, bool has_image);

void affine_grid(const Gpu& gpu, const SampleProblem& problem, AnyArray grid);

void affine_grid_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray grad, AnyArray grad_theta);

// Results are contiguous. The output and the gradients of images have the input's type.
void sample(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* output);

// Either gradient may be null. To give the input's under theta, `grad` must be contiguous.
void sample_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* grad, void* grad_input,
                     AnyArray grad_points);

}  // namespace tmops
