#pragma once

#include "../common/line_layout.h"
#include "launch.h"

namespace tmops {
namespace cross_entropy_binding {

// The arguments that both directions share, checked and kept alive.
struct Arguments {
  LineLayout layout;
  Tensor logits, labels;
  LossProblem problem;

  Arguments(const Call& call, const Tensor& input, const Tensor& target, bool innermost, int64_t ignore_index,
            int64_t reduction, int64_t taylor_order, double confidence, double smoothing)
      : layout(call, input, input.dim() > 1, innermost), logits(layout.arranged("input", input)) {
    Shape positions(input.sizes().begin(), input.sizes().end());
    positions.erase(positions.begin() + (input.dim() > 1));
    labels = call.dense("target", target, positions, at::kLong);
    problem.lines = layout.lines;
    call.require(problem.lines.length > 0, "input has no classes");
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

  // One tensor holds the normalisers and then the count, to save an allocation.
  int64_t saved_floats() const { return 2 * problem.lines.count + (problem.reduction != Reduction::kNone); }

  void use_saved(const Tensor& saved) {
    problem.normalisers = floats(saved);
    problem.counted = problem.normalisers + 2 * problem.lines.count;
  }
};

std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& target, bool innermost, int64_t ignore_index,
                                   int64_t reduction, int64_t taylor_order, double confidence, double smoothing,
                                   at::ScalarType dtype) {
  const Call call("cross_entropy", input);
  Arguments arguments(call, input, target, innermost, ignore_index, reduction, taylor_order, confidence, smoothing);
  Tensor loss = call.empty(arguments.loss_shape(), dtype), saved = call.empty({arguments.saved_floats()}, at::kFloat);
  arguments.use_saved(saved);
  cross_entropy(call, arguments.problem, call.array(loss));
  call.check_launches();
  return std::make_tuple(loss, saved);
}

Tensor backward(const Tensor& grad, const Tensor& input, const Tensor& target, bool innermost, int64_t ignore_index,
                int64_t reduction, int64_t taylor_order, double confidence, double smoothing, at::ScalarType dtype,
                const Tensor& normalisers) {
  const Call call("cross_entropy_backward", input);
  Arguments arguments(call, input, target, innermost, ignore_index, reduction, taylor_order, confidence, smoothing);
  const Tensor g = call.dense("grad", grad, arguments.loss_shape(), dtype);
  const Tensor saved = aligned(call.dense("normalisers", normalisers, {arguments.saved_floats()}, at::kFloat));
  arguments.use_saved(saved);
  Tensor grad_input = arguments.layout.empty();
  cross_entropy_backward(call, arguments.problem, call.array(g), grad_input.data_ptr());
  call.check_launches();
  return grad_input;
}

// The input is [C] or [N, C, ...]. Reductions are numbered as in at::Reduction, and `dtype` is the loss's.
void define_operators(torch::Library& library) {
  const char* arguments =
      "Tensor input, Tensor target, bool innermost, int ignore_index, int reduction, int taylor_order, "
      "float confidence, float smoothing, ScalarType dtype";
  define(library, {"cross_entropy", arguments, 1, "normalisers"}, TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace cross_entropy_binding
}  // namespace tmops
