#pragma once

#include "../common/call.h"
#include "launch.h"

namespace tmops {
namespace adder_binding {

struct Arguments {
  Tensor input, weight, bias;
  AdderProblem problem;

  Arguments(const Call& call, const Tensor& x, const Tensor& w, const OptionalTensor& b, int64_t stride,
            int64_t padding)
      : input(call.shaped("input", x, {-1, -1, -1, -1}).contiguous()),
        weight(call.shaped("weight", w, {-1, x.size(1), w.size(-1), -1}).contiguous()) {
    if (b.has_value()) bias = call.shaped("bias", *b, {w.size(0)}).contiguous();
    call.bounded("the number of weights", w.numel(), 1, 1 << 26);
    problem.batch = x.size(0);
    problem.in = call.planes(x);
    problem.size = w.size(2);
    problem.stride = call.bounded("stride", stride, 1, 1 << 20);
    problem.padding = call.bounded("padding", padding, 0, 1 << 20);
    const int64_t reach = 2 * padding - problem.size;
    call.require(std::min(x.size(2), x.size(3)) >= std::max<int64_t>(-reach, 1), "the padded input is too small");
    problem.out = call.planes(w.size(0), (x.size(2) + reach) / stride + 1, (x.size(3) + reach) / stride + 1);
    for (const Planes& image : {problem.in, problem.out}) {
      call.bounded("an image's size", int64_t{image.channels} * image.height * image.width, 1, kMaxAdderImage);
    }
    problem.input = call.array(input);
    problem.filters = call.array(weight);
    problem.bias = b.has_value() ? call.array(bias) : AnyArray{};
  }

  Shape output_shape() const { return {problem.batch, problem.out.channels, problem.out.height, problem.out.width}; }
};

Tensor forward(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, int64_t stride, int64_t padding) {
  const Call call("adder_conv2d", input);
  const Arguments arguments(call, input, weight, bias, stride, padding);
  Tensor output = call.empty(arguments.output_shape(), input.scalar_type());
  adder_conv2d(call, arguments.problem, output.data_ptr());
  call.check_launches();
  return output;
}

std::tuple<Tensor, Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& weight,
                                            const OptionalTensor& bias, int64_t stride, int64_t padding,
                                            bool needs_input, bool needs_weight, bool needs_bias) {
  const Call call("adder_conv2d_backward", input);
  const Arguments arguments(call, input, weight, bias, stride, padding);
  const Tensor g = call.dense("grad", grad, arguments.output_shape(), input.scalar_type());
  Tensor grad_input = call.empty_gradient(input, needs_input), grad_weight = call.empty_gradient(weight, needs_weight);
  Tensor grad_bias = call.empty_gradient(bias.value_or(weight), needs_bias && bias.has_value());
  if (needs_input) adder_input_gradient(call, arguments.problem, g.data_ptr(), grad_input.data_ptr());
  if (needs_weight || needs_bias) {
    adder_filter_gradient(call, arguments.problem, g.data_ptr(), call.array(grad_weight), call.array(grad_bias));
  }
  call.check_launches();
  return std::make_tuple(grad_input, grad_weight, grad_bias);
}

void define_operators(torch::Library& library) {
  const char* arguments = "Tensor input, Tensor weight, Tensor? bias, int stride, int padding";
  define(library, {"adder_conv2d", arguments, 3, nullptr}, TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace adder_binding
}  // namespace tmops
