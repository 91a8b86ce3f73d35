#include "layered.h"

#include "../common/launch.cuh"
#include "layer_gradient_kernel.cuh"
#include "layered_kernels.cuh"

namespace tmops {
namespace {

LaunchShape threads(Index count) { return {ceil_div(count, kLayerThreads), kLayerThreads}; }

void launch_activation(const Gpu& gpu, Activation activation, const void* outputs, AnyArray values, Index count) {
  if (activation == Activation::kNone) return;
  with_dtype(values.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, activation_kernel<T>, threads(count * sizeof(T) / 16), activation, static_cast<const T*>(outputs),
           static_cast<T*>(values.data), count);
  });
}

}  // namespace

void pad_weights(const Gpu& gpu, const MlpProblem& problem, int width, void* to) {
  LaunchShape shape = threads(width * std::max({problem.inputs, width, problem.outputs}));
  shape.rows = problem.hidden + 1;
  launch(gpu, pad_weights_kernel, shape, problem, width, AnyArray{to, problem.input.dtype});
}

void pad_rows(const Gpu& gpu, Index rows, const void* from, int from_length, void* to, int to_length) {
  launch(gpu, pad_rows_kernel, threads(rows * to_length / 8), rows, static_cast<const Half*>(from), from_length,
         static_cast<Half*>(to), to_length);
}

void apply_activation(const Gpu& gpu, Activation activation, AnyArray values, Index count) {
  launch_activation(gpu, activation, nullptr, values, count);
}

void apply_derivative(const Gpu& gpu, Activation activation, const void* outputs, AnyArray grad, Index count) {
  launch_activation(gpu, activation, outputs, grad, count);
}

bool has_layer_gradient_kernel(const Gpu& gpu, Dtype dtype) {
  return has_tensor_engine(compiled_architecture(gpu, pad_weights_kernel), dtype);
}

Slabs layer_gradient(const Gpu& gpu, const LayerGradient& layer) {
  const Index parts = ceil_div(layer.outs, kGradientSide) * ceil_div(layer.ins, kGradientSide);
  // One full wave, unless a block would write more than it reads.
  const int count =
      std::min(std::max<Index>(2 * gpu.multiprocessors / parts, 1), ceil_div(layer.batch, 8 * kGradientRows));
  float* slabs = gpu.scratch<float>(static_cast<Index>(count) * layer.outs * layer.ins);
  auto kernel = layer_gradient_kernel<Half>;
  if (layer.dtype == Dtype::kBFloat16) kernel = layer_gradient_kernel<BFloat16>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kGradientSharedBytes);
  launch(gpu, kernel, {parts * count, dim3(kWarp, kGradientWarps), kGradientSharedBytes}, layer, count, slabs);
  return {slabs, count};
}

void collect_layer(const Gpu& gpu, const MlpProblem& problem, int layer, Slabs slabs, int outs, int ins,
                   AnyArray grad_weights) {
  const Index rows = layer < problem.hidden ? problem.width : round_up(problem.outputs, kTileSide);
  launch(gpu, collect_layer_kernel, slab_shape(rows * (layer == 0 ? problem.inputs : problem.width), slabs.count),
         problem, layer, slabs.data, slabs.count, outs, ins, grad_weights);
}

}  // namespace tmops
