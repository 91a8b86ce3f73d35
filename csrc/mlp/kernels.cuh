// The fused MLP. Activations stay on the chip, and the backward recomputes them rather than read them from memory.
//
// Depth and most sizes are run-time values, which is what keeps eight architectures cheap to compile. A kernel's Width
// is the network's in tiles for RegisterChain, or 0 for TileChain.
#pragma once

#include "register_chain.cuh"
#include "tile_chain.cuh"

namespace tmops {

constexpr int kMlpWarps = 8;

struct MlpPlan {
  Buffers buffers;
  void* packed;  // the weights as engines want them; for the backward, followed by their transposes
  float* spill;  // a home for the buffers, if they do not fit in shared memory
  float* slabs;  // each block's sum of the weight gradient, or null if that is not needed
};

template <class T>
__global__ void __launch_bounds__(kTileSize) mlp_pack_kernel(MlpProblem problem, Network network, T* packed) {
  with_engine(typename EngineFor<T>::Type{}, [&](auto engine) {
    const bool transposed = blockIdx.x >= network.weights();
    const int at = blockIdx.x % network.weights(), layer = network.layer_of_weight(at);
    const int tile = at - network.weights_before(layer);
    const int across = transposed ? network.fan_in(layer) : network.fan_out(layer);
    const int out = tile % across * kTileSide + threadIdx.y, in = tile / across * kTileSide + threadIdx.x;
    const int flat = used_weight(problem, layer, transposed ? in : out, transposed ? out : in);
    const float weight = rounded_to(problem.input.dtype, flat >= 0 ? load(problem.weights, flat) : 0.f);
    packed[blockIdx.x * kTileSize + engine.weight_position(threadIdx.y, threadIdx.x)] = narrow<T>(weight);
  });
}

template <class Engine, int Width>
struct ChainFor {
  using Type = RegisterChain<Engine, Width>;
};

template <class Engine>
struct ChainFor<Engine, 0> {
  using Type = TileChain<Engine>;
};

// Blocks stay resident and take turns at the batch.
template <class Engine>
struct MlpBlock {
  using Rows = WarpRows<Engine>;
  using Element = typename Engine::Element;
  int per_warp;
  Element* tiles;
  const Element* weights;
  Index first_row, stride;  // this warp's

  TM_DEVICE MlpBlock(const MlpPlan& plan, const Buffers& buffers)
      : per_warp(buffers.size() * Rows::kColumnSize),
        tiles(reinterpret_cast<Element*>(dynamic_shared_memory())),
        weights(static_cast<const Element*>(plan.packed)),
        first_row((blockIdx.x * blockDim.y + threadIdx.y) * Rows::kRows),
        stride(gridDim.x * blockDim.y * Rows::kRows) {
    if (!Rows::kTensorCores && plan.spill) {
      tiles = reinterpret_cast<Element*>(plan.spill) + static_cast<Index>(blockIdx.x) * blockDim.y * per_warp;
    }
    if (buffers.in_registers) {  // then weights are all that a layer waits for, and L1 is too small beside the tiles
      const int count = buffers.packed_weights() * kTileSize;
#pragma unroll 1
      for (int at = (threadIdx.y * kWarp + threadIdx.x) * 8; at < count; at += blockDim.y * kWarp * 8) {
        start_copy(tiles + at, weights + at);
      }
      weights = tiles;
      tiles += count;
      finish_copies();
      __syncthreads();
    }
  }

  // Calls `work(row, stage)` for each turn, once `read(row, stage)` has arrived. All warps take the same turns.
  template <class Read, class Work>
  TM_DEVICE void each_turn(Index batch, int stages, Read read, Work work) const {
    const Index end = batch + threadIdx.y * Rows::kRows, ahead = (stages - 1) * stride;
    int stage = 0;
#pragma unroll 1
    for (Index row = first_row - ahead; row < end; row += stride, stage ^= stages - 1) {
      finish_copies();
      __syncwarp();
      if (row + ahead < end) read(row + ahead, stage ^ (stages - 1));
      if (stages == 1) {
        finish_copies();
        __syncwarp();
      }
      if (row >= first_row) work(row, stage);
    }
  }
};

// The plan's buffers, with what this kernel knows of them as constants.
template <int Width>
TM_DEVICE Buffers known_buffers(Buffers buffers, bool backward) {
  if (Width) buffers.network.width = Width;
  return {buffers.network, backward, Width > 0, buffers.stages};
}

template <class T, int Width>
__global__ void __launch_bounds__(kMlpWarps* kWarp, 2) mlp_kernel(MlpProblem problem, MlpPlan plan, void* output) {
  with_engine(typename EngineFor<T, (Width > 0)>::Type{}, [&](auto engine) {
    using Engine = decltype(engine);
    const Buffers buffers = known_buffers<Width>(plan.buffers, false);
    const MlpBlock<Engine> block(plan, buffers);
    const WarpRows<Engine> rows(problem, block.tiles + threadIdx.y * block.per_warp);
    const auto read = [&](Index row, int stage) {
      rows.start_reading(problem.input.data, problem.inputs, row, buffers.input_of(0, stage));
    };
    block.each_turn(problem.batch, buffers.stages, read, [&](Index row, int stage) {
      typename ChainFor<Engine, Width>::Type(problem, buffers, rows, block.weights).forward(stage);
      rows.write(output, problem.outputs, row, buffers.input_of(buffers.network.hidden + 1, stage));
    });
  });
}

// One warp's job in the weight gradient: a sum over the rows of every warp in the block.
template <class Engine>
class JobSums {
 public:
  TM_DEVICE void add(const MlpBlock<Engine>& block, const Buffers& buffers, int stage, const Job& job) {
    constexpr int kColumnSize = WarpRows<Engine>::kColumnSize;
    const auto* grads = block.tiles + (buffers.gradient_of(job.layer, stage) + job.out_tile) * kColumnSize;
    const auto* inputs = block.tiles + (buffers.input_of(job.layer, stage) + job.in_tile) * kColumnSize;
    // At the odd edge of a matrix the second tile repeats the first, and is dropped in the end.
    const int next_grad = job.out_tile + 1 < buffers.network.fan_out(job.layer) ? kColumnSize : 0;
    const int next_input = job.in_tile + 1 < buffers.network.fan_in(job.layer) ? kColumnSize : 0;
    const typename Engine::Element* tiles[4] = {grads, grads + next_grad, inputs, inputs + next_input};
#pragma unroll Engine::kUnroll
    for (int warp = 0; warp < blockDim.y; ++warp) {
#pragma unroll Engine::kUnroll
      for (int k = 0; k < Engine::kRowTiles * Engine::kSteps; ++k) {
        const int at = k / Engine::kSteps * kTileSize, step = k % Engine::kSteps;
        const typename Engine::Rows a[2] = {engine_.left(tiles[0] + at, step), engine_.left(tiles[1] + at, step)};
        const typename Engine::Columns b[2] = {engine_.right(tiles[2] + at, step), engine_.right(tiles[3] + at, step)};
#pragma unroll
        for (int tile = 0; tile < 4; ++tile) Engine::template multiply<true>(sums_[tile], a[tile / 2], b[tile % 2]);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) tiles[i] += block.per_warp;
    }
  }

  // A job's part of a slab is [tile][half of the accumulators][lane][4].
  TM_DEVICE void load(const float* job, bool fresh) {
#pragma unroll
    for (int part = 0; part < 8; ++part) {
      const Pack<float, 4> values = fresh ? Pack<float, 4>{} : load_pack<4>(job + (part * kWarp + engine_.lane) * 4);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums_[part / 2][part % 2 * 4 + i] = values.at[i];
    }
  }

  TM_DEVICE void store(float* job) const {
#pragma unroll
    for (int part = 0; part < 8; ++part) {
      const float* values = sums_[part / 2] + part % 2 * 4;
      store_pack(job + (part * kWarp + engine_.lane) * 4, Pack<float, 4>{{values[0], values[1], values[2], values[3]}});
    }
  }

 private:
  float sums_[4][8] = {};
  Engine engine_;
};

template <class T, int Width>
__global__ void __launch_bounds__(kMlpWarps* kWarp, 1)
    mlp_backward_kernel(MlpProblem problem, MlpPlan plan, void* grad, void* grad_input) {
  with_engine(typename EngineFor<T, (Width > 0)>::Type{}, [&](auto engine) {
    using Engine = decltype(engine);
    const Buffers buffers = known_buffers<Width>(plan.buffers, true);
    const Network& network = buffers.network;
    const MlpBlock<Engine> block(plan, buffers);
    const WarpRows<Engine> rows(problem, block.tiles + threadIdx.y * block.per_warp);
    const int jobs = network.in_jobs().weights();
    const bool resident = jobs <= blockDim.y;  // then each warp's one job never leaves its registers
    const Job first_job(network, threadIdx.y);
    JobSums<Engine> sums;

    const auto read = [&](Index row, int stage) {
      rows.start_reading(problem.input.data, problem.inputs, row, buffers.input_of(0, stage));
      rows.start_reading(grad, problem.outputs, row, buffers.gradient_of(network.hidden, stage));
    };
    block.each_turn(problem.batch, buffers.stages, read, [&](Index row, int stage) {
      typename ChainFor<Engine, Width>::Type(problem, buffers, rows, block.weights).backward(stage, grad_input);
      if (grad_input) rows.write(grad_input, problem.inputs, row, buffers.gradient_of(-1, stage));
      if (!plan.slabs) return;

      const bool last = row + block.stride >= problem.batch + threadIdx.y * WarpRows<Engine>::kRows;
      __syncthreads();
#pragma unroll 1
      for (int job = threadIdx.y; job < jobs; job += blockDim.y) {
        float* kept = plan.slabs + (static_cast<Index>(blockIdx.x) * jobs + job) * kJobSize;
        if (!resident) sums.load(kept, row == block.first_row);
        sums.add(block, buffers, stage, resident ? first_job : Job(network, job));
        if (!resident || last) sums.store(kept);
      }
      __syncthreads();
    });
  });
}

template <class T>
__global__ void __launch_bounds__(kWarp* kMostSlabLanes)
    mlp_collect_kernel(MlpProblem problem, Network network, const float* slabs, int count, AnyArray grad_weights) {
  with_engine(typename EngineFor<T>::Type{}, [&](auto engine) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    const float total = sum_slabs(slabs + at, network.in_jobs().weights() * kJobSize, count);
    const Job job(network, at / kJobSize);
    const int part = at % kJobSize / (4 * kWarp), tile = part / 2;
    const Place place = engine.place(at / 4 % kWarp, part % 2 * 4 + at % 4);
    const int flat = flat_weight(problem, job.layer, (job.out_tile + tile / 2) * kTileSide + place.row,
                                 (job.in_tile + tile % 2) * kTileSide + place.column);
    if (threadIdx.y == 0 && flat >= 0) store(grad_weights, flat, total);
  });
}

}  // namespace tmops
