#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace sampler_binding {

// Notes the strides of a four-dimensional tensor with channels along `channel`, 1 or 3. It is copied only if offsets
// within a plane, or just around it, would not fit in 32 bits.
Tensor with_strides(const Tensor& given, int channel, Strides& strides) {
  const int row = channel == 1 ? 2 : 1, column = row + 1;
  const auto stride = [](const Tensor& tensor, int axis) { return tensor.size(axis) > 1 ? tensor.stride(axis) : 0; };
  const int64_t reach = (given.size(row) + 2) * stride(given, row) + (given.size(column) + 2) * stride(given, column);
  const Tensor tensor = reach <= INT32_MAX ? given : given.contiguous();
  strides = {tensor.stride(0), tensor.stride(channel), static_cast<int>(stride(tensor, row)),
             static_cast<int>(stride(tensor, column))};
  return tensor;
}

struct Arguments {
  Tensor input, points;
  SampleProblem problem = {};

  // `image` is undefined for the grid alone.
  Arguments(const Call& call, const Tensor& image, const Tensor& given, int64_t rows, int64_t columns,
            int64_t alignment) {
    problem.affine = !image.defined() || given.dim() == 3;
    const int64_t batch = image.defined() ? call.shaped("input", image, {-1, -1, -1, -1}).size(0) : -1;
    points = problem.affine
                 ? call.shaped("theta", given, {batch, 2, 3}).contiguous()
                 : with_strides(call.shaped("grid", given, {batch, rows, columns, 2}), 3, problem.grid_strides);
    if (image.defined()) {
      problem.in = call.planes(image);
      input = with_strides(image, 1, problem.input_strides);
    }
    const Planes out = call.planes(0, rows, columns);
    problem.batch = points.size(0);
    problem.rows = out.height;
    problem.columns = out.width;
    problem.points = call.array(points);
    set_axes(problem, static_cast<Alignment>(call.bounded("alignment", alignment, 0, 2)), image.defined());
  }
};

Tensor grid_forward(const Tensor& theta, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("affine_grid", theta);
  const Arguments arguments(call, Tensor(), theta, rows, columns, alignment);
  Tensor grid = call.empty({theta.size(0), rows, columns, 2}, theta.scalar_type());
  affine_grid(call, arguments.problem, call.array(grid));
  call.check_launches();
  return grid;
}

Tensor grid_backward(const Tensor& grad, const Tensor& theta, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("affine_grid_backward", theta);
  const Arguments arguments(call, Tensor(), theta, rows, columns, alignment);
  const Tensor g = aligned(call.dense("grad", grad, {theta.size(0), rows, columns, 2}, theta.scalar_type()));
  Tensor grad_theta = call.empty_gradient(theta, true);
  affine_grid_backward(call, arguments.problem, call.array(g), call.array(grad_theta));
  call.check_launches();
  return grad_theta;
}

Tensor forward(const Tensor& input, const Tensor& points, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("sample", input);
  const Arguments arguments(call, input, points, rows, columns, alignment);
  Tensor output = call.empty({input.size(0), input.size(1), rows, columns}, input.scalar_type());
  sample(call, arguments.problem, call.array(arguments.input), output.data_ptr());
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& points, int64_t rows,
                                    int64_t columns, int64_t alignment, bool needs_input, bool needs_points) {
  const Call call("sample_backward", input);
  Arguments arguments(call, input, points, rows, columns, alignment);
  SampleProblem& problem = arguments.problem;
  call.typed("grad", call.shaped("grad", grad, {input.size(0), input.size(1), rows, columns}), input.scalar_type());
  const Tensor g = with_strides(needs_input && problem.affine ? grad.contiguous() : grad, 1, problem.grad_strides);
  if (needs_input && !problem.affine) {
    at::globalContext().alertNotDeterministic("torchmatrix_ops.grid_sample's gradient for its input");
  }
  Tensor grad_input = call.empty_gradient(input, needs_input), grad_points = call.empty_gradient(points, needs_points);
  sample_backward(call, problem, call.array(arguments.input), g.data_ptr(), call.array(grad_input).data,
                  call.array(grad_points));
  call.check_launches();
  return std::make_tuple(grad_input, grad_points);
}

// `points` is theta [N, 2, 3] or a grid [N, rows, columns, 2]. Alignments are numbered as in problem.h.
void define_operators(torch::Library& library) {
  const std::string size = TM_SIZE " rows, " TM_SIZE " columns, int alignment";
  define(library, {"affine_grid", "Tensor theta, " + size, 1, nullptr}, TORCH_FN(grid_forward),
         TORCH_FN(grid_backward));
  define(library, {"sample", "Tensor input, Tensor points, " + size, 2, nullptr}, TORCH_FN(forward),
         TORCH_FN(backward));
}

}  // namespace sampler_binding
}  // namespace tmops
