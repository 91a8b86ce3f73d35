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
      : input(x.contiguous()) {
    problem.batch = call.vectors("input", x);
    problem.inputs = call.bounded("the number of inputs", x.size(-1), 1, 4096);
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
  Tensor output = call.empty(with_last_size(input, outputs), input.scalar_type());
  mlp(call, arguments.problem, output.data_ptr());
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& weights, int64_t outputs,
                                    int64_t width, int64_t hidden, int64_t activation, bool needs_input,
                                    bool needs_weights) {
  const Call call("fused_mlp_backward", input);
  const Arguments arguments(call, input, weights, outputs, width, hidden, activation);
  const Tensor g = call.dense("grad", grad, with_last_size(input, outputs), input.scalar_type());
  Tensor grad_input = call.empty_gradient(input, needs_input),
         grad_weights = call.empty_gradient(weights, needs_weights);
  mlp_backward(call, arguments.problem, g.data_ptr(), call.array(grad_input).data, call.array(grad_weights));
  call.check_launches();
  return std::make_tuple(grad_input, grad_weights);
}

// Computes in the input's type. Activations are numbered as in problem.h.
constexpr const char* kArguments = "Tensor input, Tensor weights, int outputs, int width, int hidden, int activation";

void define_operators(torch::Library& library) {
  define(library, {"fused_mlp", kArguments, 2, nullptr}, TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace mlp_binding
}  // namespace tmops
