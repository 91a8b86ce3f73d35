// The MLP one layer at a time through cuBLAS, for networks too large to gain by fusing. It keeps its activations for
// the backward, since recomputing them would cost a third more than plain PyTorch.
#pragma once

#include "binding.h"
#include "layered.h"

namespace tmops {
namespace layered_mlp_binding {

// cuBLAS is fastest on rows of whole 16-byte units, so an odd width is padded with zeros. The input and the output are
// not: copying them would cost as much as it saves.
class Network : public mlp_binding::Arguments {
 public:
  int padded_width;
  bool uses_given_weights;

  template <class... Rest>
  Network(const Call& call, const Rest&... rest) : Arguments(call, rest...), call_(call), matrices_(weights) {
    padded_width = round_up(problem.width, 16 / input.element_size());
    uses_given_weights = padded_width == problem.width && weights.scalar_type() == input.scalar_type();
    if (uses_given_weights) return;
    matrices_ = call.empty({matrix_offset(problem.hidden) + padded_width * problem.outputs}, input.scalar_type());
    pad_weights(call, problem, padded_width, matrices_.data_ptr());
  }

  int ins(int layer) const { return layer == 0 ? problem.inputs : padded_width; }
  int outs(int layer) const { return layer == problem.hidden ? problem.outputs : padded_width; }
  Tensor matrix_in(const Tensor& flat, int layer) const {
    return view(flat, matrix_offset(layer), outs(layer), ins(layer));
  }
  Tensor matrix(int layer) const { return matrix_in(matrices_, layer); }

  // What the forward keeps is each hidden layer's output.
  int64_t kept_size() const { return problem.batch * problem.hidden * padded_width; }

  Tensor input_of(int layer, const Tensor& kept) const {
    return layer == 0 ? rows_of(input)
                      : view(kept, problem.batch * padded_width * (layer - 1), problem.batch, padded_width);
  }

  Tensor empty_rows(int length) const { return call_.empty({problem.batch, length}, input.scalar_type()); }
  Tensor rows_of(const Tensor& dense) const {
    return dense.dim() == 2 ? dense : view(dense, 0, problem.batch, dense.size(-1));
  }

 private:
  int64_t matrix_offset(int layer) const {
    return layer == 0 ? 0 : padded_width * (ins(0) + (layer - 1) * padded_width);
  }

  static Tensor view(const Tensor& dense, int64_t offset, int64_t rows, int64_t columns) {
    return dense.as_strided({rows, columns}, {columns, 1}, dense.storage_offset() + offset);
  }

  const Call& call_;
  Tensor matrices_;
};

inline void multiply(Tensor result, const Tensor& a, const Tensor& b) { at::mm_out(result, a, b); }

std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& weights, int64_t outputs, int64_t width,
                                   int64_t hidden, int64_t activation, bool keeps) {
  const Call call("layered_mlp", input);
  const Network network(call, input, weights, outputs, width, hidden, activation);
  Tensor output = call.empty(with_last_size(input, outputs), input.scalar_type());
  Tensor kept = call.empty({keeps ? network.kept_size() : 0}, input.scalar_type());
  Tensor rows = network.input_of(0, kept);
  for (int layer = 0; layer < hidden; ++layer) {
    const Tensor next = keeps ? network.input_of(layer + 1, kept) : network.empty_rows(network.outs(layer));
    multiply(next, rows, network.matrix(layer).t());
    apply_activation(call, network.problem.activation, call.array(next), next.numel());
    rows = next;
  }
  multiply(network.rows_of(output), rows, network.matrix(hidden).t());
  call.check_launches();
  return std::make_tuple(output, kept);
}

// One layer's step in the backward. `below` is undefined for the first layer.
struct LayerStep {
  const Call& call;
  const Network& network;
  int layer;
  const Tensor &above, &rows, &below;

  // Takes `below` back through the activation, and fills in the layer's part of `grad_weights` unless that is empty.
  void run(const Tensor& grad_weights) const {
    if (grad_weights.numel() && suits_kernel()) return run_kernel(grad_weights);
    if (below.defined()) {
      apply_derivative(call, network.problem.activation, rows.data_ptr(), call.array(below), below.numel());
    }
    if (!grad_weights.numel()) return;
    if (network.uses_given_weights) return multiply_in_place(grad_weights);
    const Tensor sums = float_sums();
    collect_layer(call, network.problem, layer, {floats(sums), 1}, above.size(1), rows.size(1),
                  call.array(grad_weights));
  }

 private:
  // cuBLAS is the faster on the GPU, and the kernel on the host. Older torch cannot have cuBLAS keep the sums in fp32.
  bool suits_kernel() const {
    const bool needs_kernel = TM_TORCH < 208 && !network.uses_given_weights;
    return (needs_kernel || network.problem.batch <= 8192) &&
           has_layer_gradient_kernel(call, network.problem.input.dtype);
  }

  // The kernel moves 16 bytes at a time.
  Tensor in_units(const Tensor& matrix) const {
    if (matrix.size(1) % 8 == 0) return aligned(matrix);
    Tensor padded = network.empty_rows(round_up(matrix.size(1), 8));
    pad_rows(call, matrix.size(0), matrix.data_ptr(), matrix.size(1), padded.data_ptr(), padded.size(1));
    return padded;
  }

  void run_kernel(const Tensor& grad_weights) const {
    const MlpProblem& problem = network.problem;
    const Tensor grad = in_units(above), input = in_units(rows);
    const int outs = grad.size(1), ins = input.size(1);
    void* derived = below.defined() && problem.activation != Activation::kNone ? below.data_ptr() : nullptr;
    const Slabs slabs = layer_gradient(call, {problem.batch, outs, ins, problem.input.dtype, problem.activation,
                                              grad.data_ptr(), input.data_ptr(), derived});
    collect_layer(call, problem, layer, slabs, outs, ins, call.array(grad_weights));
    call.release_scratch();
  }

  void multiply_in_place(const Tensor& grad_weights) const {
    const Tensor matrix = network.matrix_in(grad_weights, layer);
    multiply(matrix, above.t(), rows);
    if (layer < network.problem.hidden) return;
    const int64_t used = matrix.storage_offset() + matrix.numel(), size = matrix.element_size();
    call.clear(static_cast<char*>(grad_weights.data_ptr()) + used * size, (grad_weights.numel() - used) * size);
  }

  Tensor float_sums() const {
    Tensor sums = call.empty({above.size(1), rows.size(1)}, at::kFloat);
#if TM_TORCH >= 208
    if (above.scalar_type() != at::kFloat) return at::mm_out(sums, above.t(), rows, at::kFloat);
#endif
    return at::mm_out(sums, above.to(at::kFloat).t(), rows.to(at::kFloat));
  }
};

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& weights, int64_t outputs,
                                    int64_t width, int64_t hidden, int64_t activation, bool keeps,
                                    const Tensor& activations, bool needs_input, bool needs_weights) {
  const Call call("layered_mlp_backward", input);
  const Network network(call, input, weights, outputs, width, hidden, activation);
  Tensor kept = aligned(call.dense("activations", activations, {keeps ? network.kept_size() : 0}, input.scalar_type()));
  if (!keeps) kept = std::get<1>(forward(input, weights, outputs, width, hidden, activation, true));
  Tensor above = network.rows_of(call.dense("grad", grad, with_last_size(input, outputs), input.scalar_type()));
  Tensor grad_input = call.empty_gradient(input, needs_input),
         grad_weights = call.empty_gradient(weights, needs_weights);
  for (int layer = hidden; layer >= 0; --layer) {
    const Tensor rows = network.input_of(layer, kept);
    const Tensor below = layer > 0 ? network.empty_rows(network.ins(layer)) : Tensor();
    if (layer > 0 || needs_input)
      multiply(layer > 0 ? below : network.rows_of(grad_input), above, network.matrix(layer));
    LayerStep{call, network, layer, above, rows, below}.run(grad_weights);
    above = below;
  }
  call.check_launches();
  return std::make_tuple(grad_input, grad_weights);
}

// As fused_mlp. Unless the forward `keeps` its activations, the backward has to run it again.
void define_operators(torch::Library& library) {
  define(library, {"layered_mlp", std::string(mlp_binding::kArguments) + ", bool keeps", 2, "activations"},
         TORCH_FN(forward), TORCH_FN(backward));
}

}  // namespace layered_mlp_binding
}  // namespace tmops
