#pragma once

#include "../common/line_layout.h"
#include "launch.h"

namespace tmops {
namespace taylor_softmax_binding {

Tensor forward(const Tensor& input, int64_t axis, bool innermost, int64_t order, bool log) {
  const Call call("taylor_softmax", input);
  const LineLayout layout(call, input, axis, innermost);
  const Tensor x = layout.arranged("input", input);
  Tensor output = layout.empty();
  taylor_softmax(call, layout.lines, call.array(x), call.bounded("order", order, 2, 64), log, output.data_ptr());
  call.check_launches();
  return output;
}

Tensor backward(const Tensor& grad, const Tensor& input, int64_t axis, bool innermost, int64_t order, bool log) {
  const Call call("taylor_softmax_backward", input);
  const LineLayout layout(call, input, axis, innermost);
  const Tensor x = layout.arranged("input", input), g = layout.arranged("grad", grad);
  Tensor grad_input = layout.empty();
  taylor_softmax_backward(call, layout.lines, call.array(x), g.data_ptr(), call.bounded("order", order, 2, 64), log,
                          grad_input.data_ptr());
  call.check_launches();
  return grad_input;
}

void define_operators(torch::Library& library) {
  define(library, {"taylor_softmax", "Tensor input, int axis, bool innermost, int order, bool log", 1, nullptr},
         TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace taylor_softmax_binding
}  // namespace tmops
