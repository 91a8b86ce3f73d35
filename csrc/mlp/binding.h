#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace mlp_binding {

struct Arguments {
  Tensor input, weights;
  MlpProblem problem;

  Arguments(const Call& call, const Tensor& x, const Tensor& flat, int64_t outputs, int64_t width, int64_t hidden,
            int64_t activation)
      : input(call.shaped("input", x, {-1, -1}).contiguous()) {
    problem.batch = x.size(0);
    problem.inputs = call.bounded("the number of inputs", x.size(1), 1, 4096);
    problem.outputs = call.bounded("the number of outputs", outputs, 1, 4096);
    problem.width = call.bounded("the width", width, 1, 256);
    problem.hidden = call.bounded("the number of hidden layers", hidden, 1, 64);
    problem.activation = static_cast<Activation>(call.bounded("activation", activation, 0, 5));
    const int64_t count = width * (problem.inputs + (hidden - 1) * width + round_up(outputs, 16));
    weights = call.shaped("weights", flat, {count}).contiguous();
    problem.input = call.array(input);
    problem.weights = call.array(weights);
  }
};

Tensor forward(const Tensor& input, const Tensor& weights, int64_t outputs, int64_t width, int64_t hidden,
               int64_t activation) {
  const Call call("fused_mlp", input);
  const Arguments arguments(call, input, weights, outputs, width, hidden, activation);
  Tensor output = input.new_empty({input.size(0), outputs});
  Tensor workspace = new_floats(input, {mlp_workspace_floats(call.gpu(), arguments.problem, false)});
  mlp(call.gpu(), arguments.problem, floats(workspace), output.data_ptr());
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& weights, int64_t outputs,
                                    int64_t width, int64_t hidden, int64_t activation, bool needs_input,
                                    bool needs_weights) {
  const Call call("fused_mlp_backward", input);
  const Arguments arguments(call, input, weights, outputs, width, hidden, activation);
  const Tensor g = call.dense("grad", grad, {input.size(0), outputs}, input.scalar_type());
  Tensor grad_input = new_gradient(input, needs_input), grad_weights = new_gradient(weights, needs_weights);
  Tensor workspace = new_floats(input, {mlp_workspace_floats(call.gpu(), arguments.problem, true)});
  mlp_backward(call.gpu(), arguments.problem, g.data_ptr(), floats(workspace), call.array(grad_input).data,
               call.array(grad_weights));
  call.check_launches();
  return std::make_tuple(grad_input, grad_weights);
}

// Computes in the input's type. Activations are numbered as in problem.h.
void define_operators(torch::Library& library) {
  const std::string arguments = "Tensor input, Tensor weights, int outputs, int width, int hidden, int activation";
  define(library, "fused_mlp(" + arguments + ") -> Tensor", TORCH_FN(forward));
  define(library,
         "fused_mlp_backward(Tensor grad, " + arguments + ", bool needs_input, bool needs_weights) -> (Tensor, Tensor)",
         TORCH_FN(backward));
}

}  // namespace mlp_binding
}  // namespace tmops
