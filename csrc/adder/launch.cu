#include "launch.h"

#include "../common/launch.cuh"
#include "filter_kernels.cuh"
#include "sweep_kernels.cuh"

namespace tmops {
namespace {

template <class Term>
Index packed_floats(const AdderProblem& problem) {
  const Index sources = Term::kBackward ? problem.out.channels : problem.in.channels;
  const Index targets = Term::kBackward ? problem.in.channels : problem.out.channels;
  return round_up(targets, Term::kChannels) * sources * problem.size * problem.size;
}

template <class Term>
void sweep(const Gpu& gpu, const AdderProblem& problem, const void* source, const float* bias, float* packed,
           void* target) {
  const Index count = packed_floats<Term>(problem);
  launch(gpu, pack_filters_kernel<Term>, {ceil_div(count, 256), 256}, problem, count, packed);

  const Planes to = Term::kBackward ? problem.in : problem.out;
  const int spacing = Term::kBackward ? problem.stride : 1;
  SweepGrid grid;
  grid.tiles = ceil_div(to.channels, Term::kChannels);
  grid.phases_down = std::min(spacing, to.height);
  grid.phases_across = std::min(spacing, to.width);
  grid.rows = ceil_div(to.height, spacing);
  grid.columns = ceil_div(to.width, spacing);
  const Index groups = ceil_div(problem.batch * grid.rows * grid.columns, Term::kPixels * kWarp);
  const Index jobs = static_cast<Index>(grid.tiles) * grid.phases_down * grid.phases_across;
  // Small feature maps have too few pixels to give each scheduler three warps.
  grid.splits = power_of_two(ceil_div(12 * gpu.multiprocessors, std::max<Index>(groups * jobs, 1)), 1, kSweepWarps);
  const LaunchShape shape = {ceil_div(groups * grid.splits, kSweepWarps) * jobs, dim3(kWarp, kSweepWarps)};
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, adder_sweep_kernel<Term, T>, shape, problem, grid, static_cast<const T*>(source), packed, bias,
           static_cast<T*>(target));
  });
}

constexpr int kPointwiseDepth = 8;  // channels in a patch of 1 by 1 filters; all others use patches of 3 by 3 taps

Index blocks_per_slab(const FilterGrid& grid) { return ceil_div(grid.patches, kFilterWarps) * grid.filter_tiles; }

FilterGrid filter_grid(const Gpu& gpu, const AdderProblem& problem) {
  FilterGrid grid;
  grid.patches_across = ceil_div(problem.size, 3);
  grid.patches = ceil_div(problem.in.channels, problem.size == 1 ? kPointwiseDepth : 1) * grid.patches_across *
                 grid.patches_across;
  grid.filter_tiles = ceil_div(problem.out.channels, kFiltersPerWarp);
  grid.weights = problem.out.channels * problem.in.channels * problem.size * problem.size;
  // A stack must stay as small as the largest image may be.
  const Index plane = problem.out.height * problem.out.width;
  const Index largest = std::max(plane * problem.out.channels,
                                 static_cast<Index>(problem.in.channels) * problem.in.height * problem.in.width);
  grid.stack = plane % kWarp ? std::max<Index>(std::min({256 / plane, problem.batch, kMaxAdderImage / largest}), 1) : 1;
  grid.stacks = ceil_div(problem.batch, grid.stack);
  grid.steps = grid.stacks * ceil_div(grid.stack * plane, kWarp);
  // One full wave of blocks, unless that leaves a lane too few steps to pay for the final reduction, or too many to add
  // in sequence.
  const Index slabs = std::max<Index>(3 * gpu.multiprocessors / blocks_per_slab(grid), 1);
  grid.steps_per_slab = std::min<Index>(std::max<Index>(ceil_div(grid.steps, slabs), 8), 1 << 15);
  grid.slabs = ceil_div(grid.steps, grid.steps_per_slab);
  return grid;
}

Index slab_floats(const AdderProblem& problem, const FilterGrid& grid) {
  return static_cast<Index>(grid.slabs) * (grid.weights + problem.out.channels);
}

}  // namespace

Index adder_workspace_floats(const Gpu& gpu, const AdderProblem& problem) {
  const FilterGrid grid = filter_grid(gpu, problem);
  return std::max({packed_floats<AdderOutput>(problem), packed_floats<AdderInputGradient>(problem),
                   slab_floats(problem, grid) + grid.weights + ceil_div(grid.weights, kWarp)});
}

void adder_conv2d(const Gpu& gpu, const AdderProblem& problem, const float* bias, float* workspace, void* output) {
  sweep<AdderOutput>(gpu, problem, problem.input.data, bias, workspace, output);
}

void adder_input_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, float* workspace,
                          void* grad_input) {
  sweep<AdderInputGradient>(gpu, problem, grad, nullptr, workspace, grad_input);
}

void adder_filter_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, float* workspace,
                           AnyArray grad_filters, float* grad_bias) {
  const FilterGrid grid = filter_grid(gpu, problem);
  float* raw = workspace + slab_floats(problem, grid);
  float* squares = raw + grid.weights;
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    auto kernel = adder_correlate_kernel<T, 3, 1>;
    if (problem.size == 1) kernel = adder_correlate_kernel<T, 1, kPointwiseDepth>;
    launch(gpu, kernel, {blocks_per_slab(grid) * grid.slabs, dim3(kWarp, kFilterWarps)}, problem, grid,
           static_cast<const T*>(problem.input.data), static_cast<const T*>(grad), workspace);
  });
  launch(gpu, adder_collect_kernel, {ceil_div(grid.weights, kWarp), dim3(kWarp, kSlabLanes)}, problem, grid, workspace,
         raw, squares, grad_bias);
  if (!grad_filters.data) return;
  launch(gpu, adder_rescale_kernel, {std::min<Index>(ceil_div(grid.weights, 1024), gpu.multiprocessors), 1024}, raw,
         grid.weights, squares, grad_filters);
}

}  // namespace tmops
