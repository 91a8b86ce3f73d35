#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace taylor_softmax_binding {

Tensor forward(const Tensor& input, int64_t order, bool log) {
  const Call call("taylor_softmax", input);
  const Tensor x = call.shaped("input", input, {-1, -1, -1}).contiguous();
  Tensor output = x.new_empty(x.sizes());
  taylor_softmax(call.gpu(), call.lines(x), call.array(x), call.bounded("order", order, 2, 64), log, output.data_ptr());
  call.check_launches();
  return output;
}

Tensor backward(const Tensor& grad, const Tensor& input, int64_t order, bool log) {
  const Call call("taylor_softmax_backward", input);
  const Tensor x = call.shaped("input", input, {-1, -1, -1}).contiguous();
  const Tensor g = call.dense("grad", grad, x.sizes(), x.scalar_type());
  Tensor grad_input = x.new_empty(x.sizes());
  taylor_softmax_backward(call.gpu(), call.lines(x), call.array(x), g.data_ptr(), call.bounded("order", order, 2, 64),
                          log, grad_input.data_ptr());
  call.check_launches();
  return grad_input;
}

// The input is [outer, length, inner], normalised along its middle axis.
void define_operators(torch::Library& library) {
  define(library, "taylor_softmax(Tensor input, int order, bool log) -> Tensor", TORCH_FN(forward));
  define(library, "taylor_softmax_backward(Tensor grad, Tensor input, int order, bool log) -> Tensor",
         TORCH_FN(backward));
}

}  // namespace taylor_softmax_binding
}  // namespace tmops
