// The fast path for ReLU networks of width 32 or 64, from sm_80 on.
//
// There a tile of accumulators has the very layout of a left operand, so one layer feeds the next from registers, and
// with the width known a layer is straight-line code.
#pragma once

#include "warp_rows.cuh"

namespace tmops {

template <class Engine, int Width>
class RegisterChain;

#if TM_ARCH >= 800
template <class Engine, int Width>
class RegisterChain {
 public:
  using Element = typename Engine::Element;

  TM_DEVICE RegisterChain(const MlpProblem&, const Buffers& buffers, const WarpRows<Engine>& rows,
                          const Element* weights)
      : buffers_(buffers), network_(buffers.network), rows_(rows), weights_(weights) {}

  TM_DEVICE void forward(int stage) {
    climb<false>(stage);
    leave(weights_of(network_.hidden), network_.outputs, buffers_.input_of(network_.hidden + 1, stage));
  }

  TM_DEVICE void backward(int stage, bool needs_input) {
    climb<true>(stage);
    const int transposed = network_.weights() * kTileSize;
    Sums sums = {};
    enter(sums, buffers_.gradient_of(network_.hidden, stage), network_.outputs,
          weights_of(network_.hidden) + transposed);
    finish<Finish::kMask, true>(sums, buffers_.gradient_of(network_.hidden - 1, stage));
#pragma unroll 1
    for (int layer = network_.hidden - 1; layer > 0; --layer) {
      Sums below = {};
      cross(below, weights_of(layer) + transposed);
      const Element* mask = rows_.column(buffers_.input_of(layer, stage));
#pragma unroll
      for (int i = 0; i < kTiles; ++i) held_[i] = engine_.rows(mask + i * kTileSize, 0);
      finish<Finish::kMask, true>(below, buffers_.gradient_of(layer - 1, stage));
    }
    if (needs_input) leave(weights_of(0) + transposed, network_.inputs, buffers_.gradient_of(-1, stage));
  }

 private:
  static constexpr int kRowTiles = Engine::kRowTiles, kTiles = Width * kRowTiles;
  using Sums = float[kTiles][8];

  TM_DEVICE const Element* weights_of(int layer) const { return weights_ + network_.weights_before(layer) * kTileSize; }

  // Through the hidden layers. With `Keep`, each is also stored for the weight gradient.
  template <bool Keep>
  TM_DEVICE void climb(int stage) {
    Sums sums = {};
    enter(sums, buffers_.input_of(0, stage), network_.inputs, weights_of(0));
    finish<Finish::kRectify, Keep>(sums, buffers_.input_of(1, stage));
#pragma unroll 1
    for (int layer = 1; layer < network_.hidden; ++layer) {
      Sums above = {};
      cross(above, weights_of(layer));
      finish<Finish::kRectify, Keep>(above, buffers_.input_of(layer + 1, stage));
    }
    __syncwarp();
  }

  // sums[n] += a times tile n of `weights`.
  template <int Outputs>
  TM_DEVICE void multiply(float (*sums)[8], const typename Engine::Rows* a, const Element* weights) const {
#pragma unroll
    for (int n = 0; n < Outputs; ++n) {
      const auto b = engine_.weights(weights + n * kTileSize, 0);
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) Engine::template multiply<false>(sums[n * kRowTiles + m], a[m], b);
    }
  }

  // From a buffer of any depth to the network's width.
  TM_DEVICE void enter(Sums& sums, int from, int depth, const Element* weights) const {
    const Element* tile = rows_.column(from);
    const auto step = [&] {
      typename Engine::Rows a[kRowTiles];
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m, tile += kTileSize) a[m] = engine_.rows(tile, 0);
      multiply<Width>(sums, a, weights);
      weights += Width * kTileSize;
    };
    step();  // apart from the loop, the first step needs no zeroed registers
#pragma unroll 1
    for (int k = 1; k < depth; ++k) step();
  }

  TM_DEVICE void cross(Sums& sums, const Element* weights) const {
#pragma unroll
    for (int k = 0; k < Width; ++k) multiply<Width>(sums, held_ + k * kRowTiles, weights + k * Width * kTileSize);
  }

  // From the network's width to a buffer of any size.
  TM_DEVICE void leave(const Element* weights, int outputs, int to) const {
#pragma unroll 1
    for (int n = 0; n < outputs; ++n) {
      float sums[kRowTiles][8] = {};
#pragma unroll
      for (int k = 0; k < Width; ++k) multiply<1>(sums, held_ + k * kRowTiles, weights + (k * outputs + n) * kTileSize);
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) {
        engine_.template store<Finish::kPlain>(rows_.column(to + n) + m * kTileSize, nullptr, sums[m]);
      }
    }
    __syncwarp();
  }

  // Rounds `sums` into the held tiles, which for Finish::kMask are the mask.
  template <Finish How, bool Keep>
  TM_DEVICE void finish(const Sums& sums, int to) {
#pragma unroll
    for (int i = 0; i < kTiles; ++i) {
#pragma unroll
      for (int p = 0; p < 4; ++p) held_[i].at[p] = finished_pair<Element, How>(sums[i] + 2 * p, held_[i].at[p]);
      if (Keep) engine_.put(rows_.column(to) + i * kTileSize, held_[i]);
    }
  }

  const Buffers& buffers_;
  const Network& network_;
  const WarpRows<Engine>& rows_;
  const Element* weights_;
  Engine engine_;
  typename Engine::Rows held_[kTiles] = {};
};
#endif

}  // namespace tmops
