// Takes one warp's rows through the network from buffer to buffer: any size, any activation, any engine.
#pragma once

#include "../common/reduce.cuh"
#include "activations.cuh"
#include "warp_rows.cuh"

namespace tmops {

template <class Engine>
class TileChain {
 public:
  using Element = typename Engine::Element;

  TM_DEVICE TileChain(const MlpProblem& problem, const Buffers& buffers, const WarpRows<Engine>& rows,
                      const Element* weights)
      : buffers_(buffers),
        rows_(rows),
        weights_(weights),
        activation_(problem.activation),
        dtype_(problem.input.dtype) {}

  TM_DEVICE void forward(int stage) const {
    const Network& network = buffers_.network;
#pragma unroll 1
    for (int at = 0; at <= network.hidden; ++at) {
      layer<false>(buffers_.input_of(at, stage), network.fan_in(at), weights_ + network.weights_before(at) * kTileSize,
                   network.fan_out(at), buffers_.input_of(at + 1, stage),
                   at < network.hidden ? activation_ : Activation::kNone, -1);
    }
  }

  // Up through the hidden layers and down again, as one loop so that a layer's code exists once.
  TM_DEVICE void backward(int stage, bool needs_input) const {
    const Network& network = buffers_.network;
#pragma unroll 1
    for (int step = 0; step < 2 * network.hidden + needs_input; ++step) {
      const bool up = step < network.hidden;
      const int at = up ? step : 2 * network.hidden - step;
      const int first_weight = network.weights_before(at) + (up ? 0 : network.weights());
      const int in = network.fan_in(at), out = network.fan_out(at), input = buffers_.input_of(at, stage);
      layer<true>(up ? input : buffers_.gradient_of(at, stage), up ? in : out, weights_ + first_weight * kTileSize,
                  up ? out : in, up ? buffers_.input_of(at + 1, stage) : buffers_.gradient_of(at - 1, stage),
                  up || at > 0 ? activation_ : Activation::kNone, up ? -1 : input);
    }
  }

 private:
  static constexpr bool kTensorCores = WarpRows<Engine>::kTensorCores;
  static constexpr int kRowTiles = Engine::kRowTiles, kColumnSize = WarpRows<Engine>::kColumnSize;
  static constexpr int kPack = 16 / sizeof(Element);
  static constexpr int kWide = 4;  // tiles of outputs at once

  // to = from times `weights`, which is packed as [depth][outputs] tiles; then the activation, or with `mask`, which
  // names where its outputs were kept, its derivative.
  template <bool Backward>
  TM_DEVICE void layer(int from, int depth, const Element* weights, int outputs, int to, Activation activation,
                       int mask) const {
    const bool fused = kTensorCores && activation == Activation::kRelu;
    const Finish finish = !fused ? Finish::kPlain : Backward && mask >= 0 ? Finish::kMask : Finish::kRectify;
    int done = 0;
#pragma unroll 1
    for (; done + kWide <= outputs; done += kWide) {
      product<kWide, Backward>(from, depth, weights + done * kTileSize, outputs, to + done, finish, mask + done);
    }
#pragma unroll 1
    for (; done < outputs; ++done) {
      product<1, Backward>(from, depth, weights + done * kTileSize, outputs, to + done, finish, mask + done);
    }
    __syncwarp();
    if (kTensorCores && (fused || activation == Activation::kNone)) return;
#pragma unroll 1
    for (int at = kPack * engine_.lane; at < outputs * kColumnSize; at += kPack * kWarp) {
      const Pack<float, kPack> values = rounded(load_floats<kPack>(rows_.column(to) + at));
      store_floats(
          rows_.column(to) + at,
          rounded(Backward && mask >= 0 ? deactivate(activation, load_floats<kPack>(rows_.column(mask) + at), values)
                                        : activate(activation, values)));
    }
    __syncwarp();
  }

  // 16-bit activations are rounded even in fp32 tiles, so that every GPU computes the same function.
  TM_DEVICE Pack<float, kPack> rounded(Pack<float, kPack> values) const {
#pragma unroll
    for (int i = 0; i < kPack; ++i) values.at[i] = rounded_to(kTensorCores ? Dtype::kFloat : dtype_, values.at[i]);
    return values;
  }

  template <int Tiles, bool Backward>
  TM_DEVICE void product(int from, int depth, const Element* __restrict__ weights, int outputs, int to, Finish finish,
                         int mask) const {
    float sums[Tiles][kRowTiles][8] = {};
    const Element* activations = rows_.column(from);
#pragma unroll Engine::kUnroll
    for (int k = 0; k < depth * Engine::kSteps; ++k) {
      const int tile = k / Engine::kSteps, step = k % Engine::kSteps;
      typename Engine::Rows a[kRowTiles];
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) a[m] = engine_.rows(activations + tile * kColumnSize + m * kTileSize, step);
#pragma unroll
      for (int n = 0; n < Tiles; ++n) {
        const auto b = engine_.weights(weights + (tile * outputs + n) * kTileSize, step);
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) Engine::template multiply<false>(sums[n][m], a[m], b);
      }
    }
    if (kTensorCores && finish == Finish::kRectify) return store_tiles<Finish::kRectify>(sums, to, mask);
    if (kTensorCores && Backward && finish == Finish::kMask) return store_tiles<Finish::kMask>(sums, to, mask);
    store_tiles<Finish::kPlain>(sums, to, mask);
  }

  template <Finish How, int Tiles>
  TM_DEVICE void store_tiles(const float (&sums)[Tiles][kRowTiles][8], int to, int mask) const {
#pragma unroll
    for (int i = 0; i < Tiles * kRowTiles; ++i) {
      engine_.template store<How>(rows_.column(to) + i * kTileSize, rows_.column(mask) + i * kTileSize,
                                  sums[i / kRowTiles][i % kRowTiles]);
    }
  }

  const Buffers& buffers_;
  const WarpRows<Engine>& rows_;
  const Element* weights_;
  Activation activation_;
  Dtype dtype_;
  Engine engine_;
};

}  // namespace tmops
