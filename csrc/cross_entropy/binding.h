#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace cross_entropy_binding {

// The arguments that both directions share, checked and kept alive.
struct Arguments {
  Tensor logits, labels;
  LossProblem problem;

  Arguments(const Call& call, const Tensor& input, const Tensor& target, int64_t ignore_index, int64_t reduction,
            int64_t taylor_order, double confidence, double smoothing)
      : logits(call.shaped("input", input, {-1, -1, -1}).contiguous()),
        labels(call.dense("target", target, {input.size(0), input.size(2)}, at::kLong)) {
    call.require(input.size(1) > 0, "input has no classes");
    problem.lines = call.lines(logits);
    problem.logits = call.array(logits);
    problem.labels = static_cast<const Index*>(labels.data_ptr());
    problem.ignore_index = ignore_index;
    problem.reduction = static_cast<Reduction>(call.bounded("reduction", reduction, 0, 2));
    problem.taylor_order = call.bounded("taylor_order", taylor_order, 0, 64);
    problem.confidence = confidence;
    problem.smoothing = smoothing;
  }

  at::IntArrayRef loss_shape() const {
    return problem.reduction == Reduction::kNone ? labels.sizes() : at::IntArrayRef();
  }
};

std::tuple<Tensor, Tensor, Tensor> forward(const Tensor& input, const Tensor& target, int64_t ignore_index,
                                           int64_t reduction, int64_t taylor_order, double confidence,
                                           double smoothing) {
  const Call call("cross_entropy", input);
  Arguments arguments(call, input, target, ignore_index, reduction, taylor_order, confidence, smoothing);
  LossProblem& problem = arguments.problem;
  Tensor loss = new_floats(input, arguments.loss_shape());
  Tensor normalisers = new_floats(input, {problem.lines.count, 2});
  Tensor counted = new_floats(input, {problem.reduction == Reduction::kNone ? 0 : 1});
  Tensor workspace = new_floats(input, {cross_entropy_workspace_floats(call.gpu(), problem)});
  problem.normalisers = floats(normalisers);
  problem.counted = floats(counted);
  cross_entropy(call.gpu(), problem, floats(workspace), floats(loss));
  call.check_launches();
  return std::make_tuple(loss, normalisers, counted);
}

Tensor backward(const Tensor& grad, const Tensor& input, const Tensor& target, int64_t ignore_index, int64_t reduction,
                int64_t taylor_order, double confidence, double smoothing, const Tensor& normalisers,
                const Tensor& counted) {
  const Call call("cross_entropy_backward", input);
  Arguments arguments(call, input, target, ignore_index, reduction, taylor_order, confidence, smoothing);
  LossProblem& problem = arguments.problem;
  const Tensor g = call.dense("grad", grad, arguments.loss_shape(), at::kFloat);
  const Tensor saved = aligned(call.dense("normalisers", normalisers, {problem.lines.count, 2}, at::kFloat));
  const Tensor count = call.dense("counted", counted, {problem.reduction == Reduction::kNone ? 0 : 1}, at::kFloat);
  problem.normalisers = floats(saved);
  problem.counted = floats(count);
  Tensor grad_input = input.new_empty(input.sizes());
  cross_entropy_backward(call.gpu(), problem, floats(g), grad_input.data_ptr());
  call.check_launches();
  return grad_input;
}

// The input is [outer, classes, inner] and the target [outer, inner]. Reductions are numbered as in at::Reduction.
void define_operators(torch::Library& library) {
  const std::string arguments =
      "Tensor input, Tensor target, int ignore_index, int reduction, int taylor_order, float confidence, "
      "float smoothing";
  define(library, "cross_entropy(" + arguments + ") -> (Tensor, Tensor, Tensor)", TORCH_FN(forward));
  define(library,
         "cross_entropy_backward(Tensor grad, " + arguments + ", Tensor normalisers, Tensor counted) -> Tensor",
         TORCH_FN(backward));
}

}  // namespace cross_entropy_binding
}  // namespace tmops
