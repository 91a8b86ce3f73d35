#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace sampler_binding {

struct Arguments {
  Tensor input, points;
  SampleProblem problem = {};

  // `image` is undefined for the grid alone.
  Arguments(const Call& call, const Tensor& image, const Tensor& given, int64_t rows, int64_t columns,
            int64_t alignment) {
    problem.affine = !image.defined() || given.dim() == 3;
    const int64_t batch = image.defined() ? call.shaped("input", image, {-1, -1, -1, -1}).size(0) : -1;
    points = problem.affine ? call.shaped("theta", given, {batch, 2, 3}).contiguous()
                            : aligned(call.shaped("grid", given, {batch, rows, columns, 2}).contiguous());
    if (image.defined()) {
      input = image.contiguous();
      problem.in = call.planes(input);
    }
    const Planes out = call.planes(0, rows, columns);
    problem.batch = points.size(0);
    problem.rows = out.height;
    problem.columns = out.width;
    problem.points = call.array(points);
    set_axes(problem, static_cast<Alignment>(call.bounded("alignment", alignment, 0, 2)), image.defined());
  }

  Tensor workspace() const { return new_floats(points, {problem.affine ? sampler_workspace_floats(problem) : 0}); }
};

Tensor grid_forward(const Tensor& theta, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("affine_grid", theta);
  const Arguments arguments(call, Tensor(), theta, rows, columns, alignment);
  Tensor grid = theta.new_empty({theta.size(0), rows, columns, 2});
  affine_grid(call.gpu(), arguments.problem, call.array(grid));
  call.check_launches();
  return grid;
}

Tensor grid_backward(const Tensor& grad, const Tensor& theta, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("affine_grid_backward", theta);
  const Arguments arguments(call, Tensor(), theta, rows, columns, alignment);
  const Tensor g = aligned(call.dense("grad", grad, {theta.size(0), rows, columns, 2}, theta.scalar_type()));
  Tensor workspace = arguments.workspace(), grad_theta = new_gradient(theta, true);
  affine_grid_backward(call.gpu(), arguments.problem, call.array(g), floats(workspace), call.array(grad_theta));
  call.check_launches();
  return grad_theta;
}

Tensor forward(const Tensor& input, const Tensor& points, int64_t rows, int64_t columns, int64_t alignment) {
  const Call call("sample", input);
  const Arguments arguments(call, input, points, rows, columns, alignment);
  Tensor output = input.new_empty({input.size(0), input.size(1), rows, columns});
  sample(call.gpu(), arguments.problem, call.array(arguments.input), output.data_ptr());
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& points, int64_t rows,
                                    int64_t columns, int64_t alignment, bool needs_input, bool needs_points) {
  const Call call("sample_backward", input);
  const Arguments arguments(call, input, points, rows, columns, alignment);
  const Tensor g = call.dense("grad", grad, {input.size(0), input.size(1), rows, columns}, input.scalar_type());
  const bool scatters = needs_input && !arguments.problem.affine;
  if (scatters) at::globalContext().alertNotDeterministic("torchmatrix_ops.grid_sample's gradient for its input");
  Tensor grad_input = scatters ? new_floats(input, input.sizes()).zero_() : new_gradient(input, needs_input);
  Tensor workspace = arguments.workspace(), grad_points = new_gradient(points, needs_points);
  sample_backward(call.gpu(), arguments.problem, call.array(arguments.input), g.data_ptr(), floats(workspace),
                  call.array(grad_input).data, call.array(grad_points));
  call.check_launches();
  return std::make_tuple(grad_input.to(input.scalar_type()), grad_points);
}

// `points` is theta [N, 2, 3] or a grid [N, rows, columns, 2]. Alignments are numbered as in problem.h.
void define_operators(torch::Library& library) {
  const std::string size = TM_SIZE " rows, " TM_SIZE " columns, int alignment";
  define(library, "affine_grid(Tensor theta, " + size + ") -> Tensor", TORCH_FN(grid_forward));
  define(library, "affine_grid_backward(Tensor grad, Tensor theta, " + size + ") -> Tensor", TORCH_FN(grid_backward));
  define(library, "sample(Tensor input, Tensor points, " + size + ") -> Tensor", TORCH_FN(forward));
  define(library,
         "sample_backward(Tensor grad, Tensor input, Tensor points, " + size +
             ", bool needs_input, bool needs_points) -> (Tensor, Tensor)",
         TORCH_FN(backward));
}

}  // namespace sampler_binding
}  // namespace tmops
