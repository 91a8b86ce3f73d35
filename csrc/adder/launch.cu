#include "launch.h"

#include "../common/launch.cuh"
#include "filter_kernels.cuh"
#include "strip_correlate_kernel.cuh"
#include "strip_sweep_kernel.cuh"
#include "sweep_kernels.cuh"

namespace tmops {
namespace {

Index size_of_image(const Planes& planes) { return static_cast<Index>(planes.channels) * planes.height * planes.width; }

// Whether the strip kernels can index the problem, and would fill at least half of a strip.
bool suits_strips(const AdderProblem& problem, const Planes& target) {
  const Index largest = std::max(size_of_image(problem.in), size_of_image(problem.out));
  return problem.size == 3 && problem.stride == 1 && target.width >= kNarrowestStrip &&
         target.height >= kStripRows / 2 && std::max(target.width, target.height) < 1 << 19 && largest <= 1 << 26 &&
         problem.batch * ceil_div(target.height, kStripRows) * target.width < INT32_MAX;
}

Strips strips_of(const AdderProblem& problem, bool backward) {
  Strips strips;
  strips.source = backward ? problem.out : problem.in;
  strips.target = backward ? problem.in : problem.out;
  strips.padding = backward ? 2 - problem.padding : problem.padding;
  strips.in_image = ceil_div(strips.target.height, kStripRows);
  strips.count = problem.batch * strips.in_image;
  strips.tiles = ceil_div(static_cast<Index>(strips.count) * strips.target.width, kWarp);
  return strips;
}

Index blocks_of(const Strips& strips) { return strips.tiles * ceil_div(strips.target.channels, kStripChannels); }

template <class Term>
void sweep_strips(const Gpu& gpu, const AdderProblem& problem, const Strips& strips, const void* source, void* target) {
  const LaunchShape shape = {blocks_of(strips), dim3(kWarp, kStripWarps)};
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, adder_strip_sweep_kernel<Term, T>, shape, problem, strips, static_cast<const T*>(source),
           static_cast<T*>(target));
  });
}

template <class Term>
void sweep(const Gpu& gpu, const AdderProblem& problem, const void* source, void* target) {
  const Planes from = Term::kBackward ? problem.out : problem.in, to = Term::kBackward ? problem.in : problem.out;
  if (suits_strips(problem, to)) {
    // A block of strips takes all source channels in turn, which is too long a wait if most of the GPU is idle.
    const Strips strips = strips_of(problem, Term::kBackward);
    if (from.channels <= 48 || 2 * blocks_of(strips) >= gpu.multiprocessors) {
      return sweep_strips<Term>(gpu, problem, strips, source, target);
    }
  }

  const Index count = round_up(to.channels, Term::kChannels) * from.channels * problem.size * problem.size;
  float* packed = gpu.scratch<float>(count);
  launch(gpu, pack_filters_kernel<Term>, {ceil_div(count, 256), 256}, problem, count, packed);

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
  LaunchShape shape = {ceil_div(groups * grid.splits, kSweepWarps) * jobs, dim3(kWarp, kSweepWarps)};
  // A further launch costs about as much as 16 steps.
  const Index taps = ceil_div(problem.size, spacing), channels = ceil_div(from.channels, grid.splits);
  const Index wanted =
      std::min(4 * gpu.multiprocessors / std::max<Index>(shape.blocks, 1), taps * taps * channels / 16);
  grid.row_parts = std::max<Index>(std::min(wanted, taps), 1);
  grid.channel_parts = std::max<Index>(std::min(wanted / grid.row_parts, channels), 1);
  shape.rows = grid.row_parts * grid.channel_parts;
  const Index size = problem.batch * size_of_image(to);
  grid.slabs = gpu.scratch<float>(shape.rows > 1 ? shape.rows * size : 0);
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, adder_sweep_kernel<Term, T>, shape, problem, grid, static_cast<const T*>(source), packed,
           static_cast<T*>(target));
  });
  if (!grid.slabs) return;
  launch(gpu, adder_add_parts_kernel, slab_shape(size, shape.rows), grid.slabs, shape.rows, size,
         AnyArray{target, problem.input.dtype});
}

int weights_of(const AdderProblem& problem) {
  return problem.out.channels * problem.in.channels * problem.size * problem.size;
}

constexpr int kPointwiseDepth = 8;  // channels in a patch of 1 by 1 filters; all others use patches of 3 by 3 taps

Index blocks_per_slab(const FilterGrid& grid) { return ceil_div(grid.patches, kFilterWarps) * grid.filter_tiles; }

FilterGrid filter_grid(const Gpu& gpu, const AdderProblem& problem) {
  FilterGrid grid;
  grid.patches_across = ceil_div(problem.size, 3);
  grid.patches = ceil_div(problem.in.channels, problem.size == 1 ? kPointwiseDepth : 1) * grid.patches_across *
                 grid.patches_across;
  grid.filter_tiles = ceil_div(problem.out.channels, kFiltersPerWarp);
  grid.weights = weights_of(problem);
  // A stack must stay as small as the largest image may be.
  const Index plane = problem.out.height * problem.out.width;
  const Index largest = std::max(size_of_image(problem.in), size_of_image(problem.out));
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

// Partial sums, as FilterGrid describes them.
struct FilterSlabs {
  float* data;
  int count;

  FilterSlabs(const Gpu& gpu, const AdderProblem& problem, Index slabs)
      : data(gpu.scratch<float>(slabs * (weights_of(problem) + problem.out.channels))), count(slabs) {}
};

FilterSlabs correlate_strips(const Gpu& gpu, const AdderProblem& problem, const void* grad) {
  const Strips strips = strips_of(problem, false);
  const Index parts = ceil_div(problem.in.channels, kStripChannels) * ceil_div(problem.out.channels, kStripChannels);
  // One full wave of blocks, unless a lane would have too many terms to add in sequence.
  const Index wave = std::max<Index>(2 * gpu.multiprocessors / parts, 1);
  const Index tiles_per_slab = std::min<Index>(std::max<Index>(ceil_div(strips.tiles, wave), 1), 1024);
  const FilterSlabs slabs(gpu, problem, ceil_div(strips.tiles, tiles_per_slab));
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, adder_strip_correlate_kernel<T>, {parts * slabs.count, dim3(kWarp, kCorrelateWarps)}, strips,
           slabs.count, static_cast<const T*>(problem.input.data), static_cast<const T*>(grad), slabs.data);
  });
  return slabs;
}

FilterSlabs correlate(const Gpu& gpu, const AdderProblem& problem, const void* grad) {
  if (suits_strips(problem, problem.out) && problem.in.channels >= kStripChannels / 2) {
    return correlate_strips(gpu, problem, grad);
  }
  const FilterGrid grid = filter_grid(gpu, problem);
  const FilterSlabs slabs(gpu, problem, grid.slabs);
  with_dtype(problem.input.dtype, [&](auto element) {
    using T = decltype(element);
    auto kernel = adder_correlate_kernel<T, 3, 1>;
    if (problem.size == 1) kernel = adder_correlate_kernel<T, 1, kPointwiseDepth>;
    launch(gpu, kernel, {blocks_per_slab(grid) * grid.slabs, dim3(kWarp, kFilterWarps)}, problem, grid,
           static_cast<const T*>(problem.input.data), static_cast<const T*>(grad), slabs.data);
  });
  return slabs;
}

}  // namespace

void adder_conv2d(const Gpu& gpu, const AdderProblem& problem, void* output) {
  sweep<AdderOutput>(gpu, problem, problem.input.data, output);
}

void adder_input_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, void* grad_input) {
  sweep<AdderInputGradient>(gpu, problem, grad, grad_input);
}

void adder_filter_gradient(const Gpu& gpu, const AdderProblem& problem, const void* grad, AnyArray grad_filters,
                           AnyArray grad_bias) {
  const FilterSlabs slabs = correlate(gpu, problem, grad);
  const int weights = weights_of(problem);
  float* raw = gpu.scratch<float>(weights + ceil_div(weights, kWarp));
  float* squares = raw + weights;
  launch(gpu, adder_collect_kernel, slab_shape(weights, slabs.count), problem, weights, slabs.data, slabs.count, raw,
         squares, grad_bias);
  if (!grad_filters.data) return;
  launch(gpu, adder_rescale_kernel, {std::min<Index>(ceil_div(weights, 1024), gpu.multiprocessors), 1024}, raw, weights,
         squares, grad_filters);
}

}  // namespace tmops
