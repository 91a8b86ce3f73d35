#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

void hash_grid(const Gpu& gpu, const GridProblem& problem, AnyArray output);

void hash_grid_table_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, AnyArray grad_table);

void hash_grid_point_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, float* grad_points);

}  // namespace tmops
