#include "launch.h"

#include <map>
#include <tuple>

#include "../common/launch.cuh"
#include "kernels.cuh"

namespace tmops {
namespace {

using ForwardKernel = void (*)(MlpProblem, MlpPlan, void*);
using BackwardKernel = void (*)(MlpProblem, MlpPlan, void*, void*);

struct Kernels {
  ForwardKernel forward;
  BackwardKernel backward;
};

template <class T, int Width>
Kernels kernels_of() {
  return {mlp_kernel<T, Width>, mlp_backward_kernel<T, Width>};
}

template <class T>
Kernels kernels_for(T, int width) {
  return width == 4 ? kernels_of<T, 4>() : width == 2 ? kernels_of<T, 2>() : kernels_of<T, 0>();
}

Kernels kernels_for(float, int) { return kernels_of<float, 0>(); }

// Chooses an engine, a chain and a block that fit this GPU's shared memory, and divides the workspace.
class MlpLaunch {
 public:
  Dtype tiles;  // the type of the tiles, which names the engine
  Kernels kernels;
  LaunchShape shape = {};

  MlpLaunch(const Gpu& gpu, const MlpProblem& problem, bool backward) : tiles(problem.input.dtype) {
    const auto in_tiles = [](int size) { return static_cast<int>(ceil_div(size, kTileSide)); };
    const Network network = {in_tiles(problem.inputs), in_tiles(problem.width), in_tiles(problem.outputs),
                             problem.hidden};
    buffers_ = {network, backward, false, 1};
    cudaDeviceGetAttribute(&shared_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu.index);
    shared_limit_ = std::max(shared_limit_, kDefaultSharedBytes);

    // These follow the engines' kRowTiles.
    const int architecture = compiled_architecture(gpu, mlp_pack_kernel<float>);
    rows_ = architecture >= 80 ? 2 * kTileSide : kTileSide;
    if (!has_tensor_engine(architecture, tiles) || warps_that_fit() == 0) {
      tiles = Dtype::kFloat;
      rows_ = kTileSide;
    } else if (architecture >= 80) {
      if (problem.activation == Activation::kRelu && network.width <= 4) try_registers();
      const int single = warps_that_fit();
      buffers_.stages = 2;
      if (warps_that_fit() < single) buffers_.stages = 1;
    }
    with_dtype(tiles, [&](auto element) {
      kernels = kernels_for(element, buffers_.in_registers ? buffers_.network.width : 0);
    });

    spills_ = tiles == Dtype::kFloat && warps_that_fit() < 2;
    const int warps = spills_ ? kMlpWarps : warps_that_fit();
    shape.threads = dim3(kWarp, warps);
    shape.shared_bytes = spills_ ? 0 : weight_bytes() + warps * warp_bytes();
    // Spilled buffers and slabs grow with the number of blocks.
    const int most = spills_ ? 1 : backward ? 2 : 4;
    const int resident = std::min(backward ? prepare(gpu, kernels.backward) : prepare(gpu, kernels.forward), most);
    shape.blocks = std::min<Index>(ceil_div(problem.batch, warps * rows_), resident * gpu.multiprocessors);
  }

  // Packs the weights into the workspace.
  template <class T>
  MlpPlan start(const Gpu& gpu, const MlpProblem& problem, bool needs_slabs) const {
    float* workspace = gpu.scratch<float>(packed_floats() + spill_floats() + (needs_slabs ? slab_floats() : 0));
    launch(gpu, mlp_pack_kernel<T>, {buffers_.packed_weights(), dim3(kTileSide, kTileSide)}, problem, buffers_.network,
           reinterpret_cast<T*>(workspace));
    float* spill = workspace + packed_floats();
    return {buffers_, workspace, spills_ ? spill : nullptr, needs_slabs ? spill + spill_floats() : nullptr};
  }

 private:
  // RegisterChain pads the width to 32 or 64, and wants the weights in shared memory beside at least two warps.
  void try_registers() {
    const Buffers plain = buffers_;
    buffers_.in_registers = true;
    buffers_.network.width = round_up(plain.network.width, 2);
    if (warps_that_fit() < 2) buffers_ = plain;
  }

  Index warp_bytes() const { return static_cast<Index>(buffers_.size()) * kTileSide * rows_ * size_of(tiles); }
  Index weight_bytes() const { return buffers_.in_registers ? 4 * packed_floats() : 0; }
  int warps_that_fit() const { return std::min<Index>((shared_limit_ - weight_bytes()) / warp_bytes(), kMlpWarps); }
  Index packed_floats() const { return static_cast<Index>(buffers_.packed_weights()) * kTileSize * size_of(tiles) / 4; }
  Index spill_floats() const { return spills_ ? shape.blocks * shape.threads.y * warp_bytes() / 4 : 0; }
  Index slab_floats() const { return shape.blocks * buffers_.network.in_jobs().weights() * kJobSize; }

  // Lets the kernel have its shared memory, and returns how many of its blocks a multiprocessor holds. That costs about
  // as much as a launch, so a thread remembers its answers.
  template <class Kernel>
  int prepare(const Gpu& gpu, Kernel kernel) const {
    static thread_local std::map<std::tuple<int, std::uintptr_t, unsigned, int>, int> known;
    int& blocks = known[std::make_tuple(gpu.index, reinterpret_cast<std::uintptr_t>(kernel), shape.threads.y,
                                        shape.shared_bytes)];
    if (blocks > 0) return blocks;
    if (shape.shared_bytes > kDefaultSharedBytes) {
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_limit_);
    }
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, kWarp * shape.threads.y, shape.shared_bytes);
    return std::max(blocks, 1);
  }

  Buffers buffers_;
  int shared_limit_ = 0, rows_;
  bool spills_;
};

}  // namespace

void mlp(const Gpu& gpu, const MlpProblem& problem, void* output) {
  const MlpLaunch choice(gpu, problem, false);
  with_dtype(choice.tiles, [&](auto element) {
    using T = decltype(element);
    launch(gpu, choice.kernels.forward, choice.shape, problem, choice.start<T>(gpu, problem, false), output);
  });
}

void mlp_backward(const Gpu& gpu, const MlpProblem& problem, void* grad, void* grad_input, AnyArray grad_weights) {
  const MlpLaunch choice(gpu, problem, true);
  with_dtype(choice.tiles, [&](auto element) {
    using T = decltype(element);
    const MlpPlan plan = choice.start<T>(gpu, problem, grad_weights.data != nullptr);
    launch(gpu, choice.kernels.backward, choice.shape, problem, plan, grad, grad_input);
    if (!grad_weights.data) return;
    const Network& network = plan.buffers.network;
    launch(gpu, mlp_collect_kernel<T>, slab_shape(network.in_jobs().weights() * kJobSize, choice.shape.blocks), problem,
           network, plan.slabs, choice.shape.blocks, grad_weights);
  });
}

}  // namespace tmops
