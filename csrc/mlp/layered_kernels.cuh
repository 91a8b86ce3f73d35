// The small steps between the layered MLP's matrix products.
#pragma once

#include "../common/reduce.cuh"
#include "activations.cuh"
#include "layout.cuh"

namespace tmops {

constexpr int kLayerThreads = 256;

// blockIdx.y is the layer.
__global__ void __launch_bounds__(kLayerThreads) pad_weights_kernel(MlpProblem problem, int width, AnyArray to) {
  const Network network = {problem.inputs, width, problem.outputs, problem.hidden};
  const int layer = blockIdx.y, at = thread_in_grid(), out = at / network.fan_in(layer);
  if (out >= network.fan_out(layer)) return;
  const int flat = used_weight(problem, layer, out, at % network.fan_in(layer));
  store(to, network.weights_before(layer) + at, flat >= 0 ? load(problem.weights, flat) : 0.f);
}

// A thread fills 16 bytes of `to`.
__global__ void __launch_bounds__(kLayerThreads)
    pad_rows_kernel(Index rows, const Half* __restrict__ from, int from_length, Half* __restrict__ to, int to_length) {
  const Index first = 8 * thread_in_grid(), row = first / to_length;
  if (row >= rows) return;
  const int column = first - row * to_length;
  from += row * from_length + column;
  Pack<Half, 8> values;
#pragma unroll
  for (int i = 0; i < 8; ++i) values.at[i] = column + i < from_length ? from[i] : Half{};
  store_pack(to + first, values);
}

// The activation, or with `outputs` its derivative. Last rows first: the product has just left them in L2, and the next
// one finds the first rows there.
template <class T>
__global__ void __launch_bounds__(kLayerThreads)
    activation_kernel(Activation activation, const T* __restrict__ outputs, T* __restrict__ values, Index count) {
  constexpr int kWidth = 16 / sizeof(T);
  const Index at = count - kWidth * (thread_in_grid() + 1);
  if (at < 0) return;
  const Pack<float, kWidth> given = load_floats<kWidth>(values + at);
  store_floats(values + at, outputs ? deactivate(activation, load_floats<kWidth>(outputs + at), given)
                                    : activate(activation, given));
}

// A column of the block for each weight in the flat layer, the last layer's surplus rows included.
__global__ void __launch_bounds__(kWarp* kMostSlabLanes)
    collect_layer_kernel(MlpProblem problem, int layer, const float* slabs, int count, int outs, int ins,
                         AnyArray grad_weights) {
  const int fan_in = layer == 0 ? problem.inputs : problem.width;
  const int at = blockIdx.x * blockDim.x + threadIdx.x, out = at / fan_in, in = at % fan_in;
  const bool used = used_weight(problem, layer, out, in) >= 0;
  const float total = sum_slabs(used ? slabs + (out * ins + in) : nullptr, outs * ins, count);
  const int flat = flat_weight(problem, layer, out, in);
  if (threadIdx.y == 0 && flat >= 0) store(grad_weights, flat, total);
}

}  // namespace tmops
