// One 16-bit layer's weight gradient, as fp32 partial sums over the batch.
//
// Before torch 2.8, its matrix products would round this sum to 16 bits, where it overflows. The kernel also has the
// layer's input at hand, so it applies the activation's derivative for the layer below and saves a pass over memory.
#pragma once

#include "../common/reduce.cuh"
#include "activations.cuh"
#include "engines.cuh"

namespace tmops {

constexpr int kGradientWarps = 8;
constexpr int kGradientTiles = 8, kGradientSide = kGradientTiles * kTileSide;  // of a block's part of the matrix
constexpr int kGradientRows = 2 * kTileSide;                                   // of the batch, in each step
constexpr int kGradientStages = 3;
constexpr int kTilePitch = kTileSize + 16;  // spreads a row's copies over the banks
constexpr int kOperandSize = 2 * kGradientTiles * kTilePitch;
constexpr int kGradientSharedBytes = kGradientStages * 2 * kOperandSize * 2;

// A thread's part in moving one operand: 8 neighbours in each of a step's two rows of tiles.
template <class T>
class OperandChunks {
 public:
  TM_DEVICE OperandChunks(Index batch, int columns, int first_column)
      : batch_(batch), columns_(columns), column_(first_column + thread_in_block() % 16 * 8) {}

  // Calls `body(half, place in the stage, offset in the array, whether that row exists)`.
  template <class Body>
  TM_DEVICE void each(Index first_row, Body body) const {
    const int thread = thread_in_block();
    const int place = thread % 16 / 2 * kTilePitch + in_tile({thread / 16, thread % 2 * 8});
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Index row = first_row + half * kTileSide + thread / 16;
      if (column_ < columns_)
        body(half, place + half * kGradientTiles * kTilePitch, row * columns_ + column_, row < batch_);
    }
  }

  TM_DEVICE void start_reading(const void* array, Index first_row, T* stage) const {
    each(first_row, [&](int, int place, Index offset, bool exists) {
      if (exists) {
        start_copy(stage + place, static_cast<const T*>(array) + offset);
      } else {
        store_pack(stage + place, Pack<T, 8>{});
      }
    });
  }

 private:
  Index batch_;
  int columns_, column_;
};

template <class T>
__global__ void __launch_bounds__(kGradientWarps* kWarp, 2)
    layer_gradient_kernel(LayerGradient layer, int slab_count, float* slabs) {
  with_engine(typename EngineFor<T>::Type{}, [&](auto engine) {
    using Engine = decltype(engine);
    const unsigned across = (layer.ins + kGradientSide - 1) / kGradientSide;
    const unsigned down = (layer.outs + kGradientSide - 1) / kGradientSide;
    const int block_row = blockIdx.x / across % down, slab = blockIdx.x / across / down;
    const int first_out = block_row * kGradientSide, first_in = blockIdx.x % across * kGradientSide;
    const OperandChunks<T> grads(layer.batch, layer.outs, first_out), inputs(layer.batch, layer.ins, first_in);
    // Warps take every 2nd and every 4th tile, so that all have work in a narrow layer.
    const int out_tile = threadIdx.y / 4, in_tile = threadIdx.y % 4;
    const auto out_of = [&](int m) { return first_out + (out_tile + 2 * m) * kTileSide; };
    const auto in_of = [&](int n) { return first_in + (in_tile + 4 * n) * kTileSide; };

    T* const stages = reinterpret_cast<T*>(dynamic_shared_memory());
    const auto start_reading = [&](Index row, int stage) {
      if (row >= 0) {
        grads.start_reading(layer.grad, row, stages + 2 * stage * kOperandSize);
        inputs.start_reading(layer.input, row, stages + (2 * stage + 1) * kOperandSize);
      }
      group_copies();
    };
    // Last rows first: the product before this kernel has just left them in L2.
    const int stride = slab_count * kGradientRows;
    Index row = ((layer.batch - 1) / kGradientRows - slab) * kGradientRows;
    start_reading(row, 0);
    start_reading(row - stride, 1);

    float sums[4][2][8] = {};
    T* const below = static_cast<T*>(layer.grad_input);
    // Blocks that read the same inputs take turns at the derivative. Its operand is loaded a step ahead.
    Pack<T, 8> raw[2] = {};
    const auto start_deriving = [&](Index row, int turn) {
      if (!below || turn != block_row || row < 0) return;
      inputs.each(row, [&](int half, int, Index offset, bool exists) {
        if (exists) raw[half] = load_pack<8>(below + offset);
      });
    };
    start_deriving(row, 0);
#pragma unroll 1
    for (int stage = 0, turn = 0; row >= 0; row -= stride) {
      finish_copies_but_last_group();
      __syncthreads();
      start_reading(row - 2 * stride, stage == 0 ? kGradientStages - 1 : stage - 1);

      const T *grad_tiles = stages + 2 * stage * kOperandSize, *input_tiles = grad_tiles + kOperandSize;
#pragma unroll
      for (int k = 0; k < 2 * Engine::kSteps; ++k) {
        const int first = k / Engine::kSteps * kGradientTiles, step = k % Engine::kSteps;
        if (in_of(0) >= layer.ins) break;
        const typename Engine::Columns b[2] = {engine.right(input_tiles + (first + in_tile) * kTilePitch, step),
                                               engine.right(input_tiles + (first + in_tile + 4) * kTilePitch, step)};
#pragma unroll
        for (int m = 0; m < 4; ++m) {
          if (out_of(m) >= layer.outs) break;
          const auto a = engine.left(grad_tiles + (first + out_tile + 2 * m) * kTilePitch, step);
          Engine::template multiply<true>(sums[m][0], a, b[0]);
          Engine::template multiply<true>(sums[m][1], a, b[1]);
        }
      }

      if (below && turn == block_row) {
        inputs.each(row, [&](int half, int place, Index offset, bool exists) {
          const auto outputs = load_floats<8>(input_tiles + place);
          if (exists) store_floats(below + offset, deactivate(layer.activation, outputs, widen(raw[half])));
        });
      }
      stage = stage + 1 == kGradientStages ? 0 : stage + 1;
      turn = turn + 1 == down ? 0 : turn + 1;
      start_deriving(row - stride, turn);
    }

    // Tiles beyond the matrix multiplied whatever shared memory held, and are dropped here.
    slabs += static_cast<Index>(slab) * layer.outs * layer.ins;
#pragma unroll
    for (int i = 0; i < 4 * 2 * 8; i += 2) {
      const int m = i / 16, n = i / 8 % 2;
      const Place place = engine.place(engine.lane, i % 8);
      const int out = out_of(m) + place.row, in = in_of(n) + place.column;
      if (out < layer.outs && in < layer.ins) {
        store_pack(slabs + (out * layer.ins + in), Pack<float, 2>{{sums[m][n][i % 8], sums[m][n][i % 8 + 1]}});
      }
    }
  });
}

}  // namespace tmops
