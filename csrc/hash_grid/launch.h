#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

void hash_grid(const Gpu& gpu, const GridProblem& problem, AnyArray output);

Index hash_grid_workspace_floats(const GridProblem& problem);

void hash_grid_table_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, float* workspace,
                              AnyArray grad_table);

void hash_grid_point_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, float* grad_points);

}  // namespace tmops
