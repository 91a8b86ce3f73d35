// The MLP one layer at a time through cuBLAS, for networks too large to gain by fusing. It keeps its activations for
// the backward, since recomputing them would cost a third more than plain PyTorch.
#pragma once

#include "binding.h"
#include "layered.h"

namespace tmops {
namespace layered_mlp_binding {

// Tensor cores want rows of whole 16-byte units, so odd sizes are padded with zeros. An fp32 product does not mind
// them, and has only its hidden layers padded, which costs no copy.
class Network : public mlp_binding::Arguments {
 public:
  LayerSizes padded;

  template <class... Rest>
  Network(const Call& call, const Rest&... rest) : Arguments(call, rest...), call_(call), type_(input.scalar_type()) {
    const int unit = type_ == at::kFloat ? 1 : 8;
    padded.inputs = round_up(problem.inputs, unit);
    padded.width = round_up(problem.width, std::max(unit, 4));
    padded.outputs = round_up(problem.outputs, unit);
    matrices_ = call.empty({matrix_offset(problem.hidden) + padded.width * padded.outputs}, type_);
    pad_weights(call, problem, padded, matrices_.data_ptr());
  }

  int ins(int layer) const { return layer == 0 ? padded.inputs : padded.width; }
  int outs(int layer) const { return layer == problem.hidden ? padded.outputs : padded.width; }
  Tensor matrix(int layer) const { return view(matrices_, matrix_offset(layer), outs(layer), ins(layer)); }

  // What the forward keeps is each hidden layer's output, and then the input if it had to be padded.
  int64_t kept_size() const { return problem.batch * (problem.hidden * padded.width + (pads_input() ? ins(0) : 0)); }

  Tensor input_of(int layer, const Tensor& kept) const {
    if (layer == 0 && !pads_input()) return aligned(rows_of(input));
    return view(kept, problem.batch * padded.width * (layer == 0 ? problem.hidden : layer - 1), problem.batch,
                ins(layer));
  }

  bool pads_input() const { return padded.inputs != problem.inputs; }
  Tensor empty_rows(int length) const { return call_.empty({problem.batch, length}, type_); }
  Tensor rows_of(const Tensor& dense) const { return view(dense, 0, problem.batch, dense.size(-1)); }

  void resize(const Tensor& from, const Tensor& to) const {
    resize_rows(call_, problem.batch, from.data_ptr(), from.size(-1), to.data_ptr(), to.size(-1));
  }

  Tensor padded_rows(const Tensor& dense, int length) const {
    if (dense.size(-1) == length) return aligned(rows_of(dense));
    Tensor rows = empty_rows(length);
    resize(dense, rows);
    return rows;
  }

  // result = a b, without the padding of b's columns.
  void multiply_into(const Tensor& result, const Tensor& a, const Tensor& b) const {
    const bool fits = result.size(-1) == b.size(1);
    Tensor product = fits ? rows_of(result) : empty_rows(b.size(1));
    at::mm_out(product, a, b);
    if (!fits) resize(product, result);
  }

 private:
  int64_t matrix_offset(int layer) const {
    return layer == 0 ? 0 : padded.width * (ins(0) + (layer - 1) * padded.width);
  }

  static Tensor view(const Tensor& dense, int64_t offset, int64_t rows, int64_t columns) {
    return dense.as_strided({rows, columns}, {columns, 1}, dense.storage_offset() + offset);
  }

  const Call& call_;
  at::ScalarType type_;
  Tensor matrices_;
};

std::tuple<Tensor, Tensor> forward(const Tensor& input, const Tensor& weights, int64_t outputs, int64_t width,
                                   int64_t hidden, int64_t activation, bool keeps) {
  const Call call("layered_mlp", input);
  const Network network(call, input, weights, outputs, width, hidden, activation);
  Tensor output = call.empty(with_last_size(input, outputs), input.scalar_type());
  Tensor kept = call.empty({keeps ? network.kept_size() : 0}, input.scalar_type());
  Tensor rows = keeps ? network.input_of(0, kept) : network.padded_rows(network.input, network.ins(0));
  if (keeps && network.pads_input()) network.resize(network.input, rows);
  for (int layer = 0; layer < hidden; ++layer) {
    Tensor next = keeps ? network.input_of(layer + 1, kept) : network.empty_rows(network.outs(layer));
    at::mm_out(next, rows, network.matrix(layer).t());
    apply_activation(call, network.problem.activation, call.array(next), next.numel());
    rows = next;
  }
  network.multiply_into(output, rows, network.matrix(hidden).t());
  call.check_launches();
  return std::make_tuple(output, kept);
}

// Whether cuBLAS gives the weight gradient rather than our kernel, which is the faster while memory is the limit.
bool sums_by_cublas(const Call& call, const LayerGradient& layer) {
  return !has_layer_gradient_kernel(call, layer.dtype) || (TM_TORCH >= 208 && layer.outs * layer.ins > 256 * 256);
}

// grad^T input, in fp32.
Tensor cublas_sums(const Call& call, const Tensor& grad, const Tensor& input) {
  Tensor sums = call.empty({grad.size(1), input.size(1)}, at::kFloat);
#if TM_TORCH >= 208
  if (grad.scalar_type() != at::kFloat) return at::mm_out(sums, grad.t(), input, at::kFloat);
#endif
  return at::mm_out(sums, grad.to(at::kFloat).t(), input.to(at::kFloat));
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& weights, int64_t outputs,
                                    int64_t width, int64_t hidden, int64_t activation, bool keeps,
                                    const Tensor& activations, bool needs_input, bool needs_weights) {
  const Call call("layered_mlp_backward", input);
  const Network network(call, input, weights, outputs, width, hidden, activation);
  const MlpProblem& problem = network.problem;
  Tensor kept = aligned(call.dense("activations", activations, {keeps ? network.kept_size() : 0}, input.scalar_type()));
  if (!keeps) kept = std::get<1>(forward(input, weights, outputs, width, hidden, activation, true));
  Tensor above = network.padded_rows(call.dense("grad", grad, with_last_size(input, outputs), input.scalar_type()),
                                     network.outs(hidden));
  Tensor grad_input = call.empty_gradient(input, needs_input),
         grad_weights = call.empty_gradient(weights, needs_weights);
  for (int layer = hidden; layer >= 0; --layer) {
    const Tensor rows = network.input_of(layer, kept);
    Tensor below;
    if (layer > 0) {
      below = network.empty_rows(network.ins(layer));
      at::mm_out(below, above, network.matrix(layer));
    } else if (needs_input) {
      network.multiply_into(grad_input, above, network.matrix(0));
    }
    const bool derives = layer > 0 && problem.activation != Activation::kNone;
    const LayerGradient step = {
        problem.batch,      network.outs(layer), network.ins(layer), problem.input.dtype,
        problem.activation, above.data_ptr(),    rows.data_ptr(),    derives ? below.data_ptr() : nullptr};
    const bool fused = needs_weights && !sums_by_cublas(call, step);
    if (derives && !fused) apply_derivative(call, problem.activation, step.input, call.array(below), below.numel());
    if (needs_weights) {
      const Tensor sums = fused ? Tensor() : cublas_sums(call, above, rows);
      const Slabs slabs = fused ? layer_gradient(call, step) : Slabs{floats(sums), 1};
      collect_layer(call, problem, layer, slabs, step.outs, step.ins, call.array(grad_weights));
      call.release_scratch();
    }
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
