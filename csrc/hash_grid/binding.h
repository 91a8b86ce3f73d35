#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace hash_grid_binding {

struct Arguments {
  Tensor points, table;
  GridProblem problem = {};

  Arguments(const Call& call, const Tensor& given, const Tensor& entries, at::ArrayRef<double> scales,
            at::IntArrayRef levels, double bound, double shift, bool smooth)
      : points(call.typed("points", given, at::kFloat).contiguous()),
        table(aligned(call.shaped("table", entries, {-1, -1}).contiguous())) {
    problem.count = call.vectors("points", points);
    problem.points = floats(points);
    problem.table = call.array(table);
    problem.dims = call.bounded("the number of dimensions", points.size(-1), 1, kMaxGridDims);
    problem.features = call.bounded("the number of features", table.size(1), 1, 1 << 16);
    problem.level_count = call.bounded("the number of levels", scales.size(), 1, kMaxGridLevels);
    problem.bound = bound;
    problem.inverse_extent = 0.5 / bound;
    problem.shift = shift;
    problem.smooth = smooth;
    call.require(levels.size() == scales.size() * (2 + problem.dims), "levels must hold 2 + D numbers for each scale");
    int64_t rows = 0;
    for (int l = 0; l < problem.level_count; ++l) {
      const int64_t* numbers = &levels[l * (2 + problem.dims)];
      GridLevel& level = problem.levels[l];
      level.scale = scales[l];
      level.offset = call.bounded("a level's offset", rows, 0, INT32_MAX);
      level.size = call.bounded("a level's size", numbers[0], 8, 1 << 30);
      call.require(level.size % 8 == 0, "a level's size must be a multiple of 8, not ", level.size);
      level.reciprocal = UINT32_MAX / level.size;
      level.hashed = numbers[1];
      std::copy_n(numbers + 2, problem.dims, level.multipliers);
      rows += level.size;
    }
    call.shaped("table", table, {rows, -1});
  }

  Shape output_shape() const { return with_last_size(points, problem.level_count * problem.features); }
};

Tensor forward(const Tensor& points, const Tensor& table, at::ArrayRef<double> scales, at::IntArrayRef levels,
               double bound, double shift, bool smooth, at::ScalarType dtype) {
  const Call call("hash_grid", points);
  const Arguments arguments(call, points, table, scales, levels, bound, shift, smooth);
  Tensor output = call.empty(arguments.output_shape(), dtype);
  hash_grid(call, arguments.problem, call.array(output));
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& points, const Tensor& table,
                                    at::ArrayRef<double> scales, at::IntArrayRef levels, double bound, double shift,
                                    bool smooth, at::ScalarType dtype, bool needs_points, bool needs_table) {
  const Call call("hash_grid_backward", points);
  const Arguments arguments(call, points, table, scales, levels, bound, shift, smooth);
  const Tensor g = aligned(call.dense("grad", grad, arguments.output_shape(), dtype));
  Tensor grad_points = call.empty_gradient(points, needs_points), grad_table = call.empty_gradient(table, needs_table);
  if (needs_points) hash_grid_point_gradient(call, arguments.problem, call.array(g), floats(grad_points));
  if (needs_table) {
    at::globalContext().alertNotDeterministic("torchmatrix_ops.hash_grid's gradient for its table");
    hash_grid_table_gradient(call, arguments.problem, call.array(g), call.array(grad_table));
  }
  call.check_launches();
  return std::make_tuple(grad_points, grad_table);
}

// For each level, `levels` holds its size, whether it is hashed, and a multiplier for each axis. `dtype` is the
// output's.
void define_operators(torch::Library& library) {
  const char* arguments =
      "Tensor points, Tensor table, float[] scales, int[] levels, float bound, float shift, bool smooth, "
      "ScalarType dtype";
  define(library, {"hash_grid", arguments, 2, nullptr}, TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace hash_grid_binding
}  // namespace tmops
