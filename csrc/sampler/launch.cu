#include "launch.h"

#include "../common/launch.cuh"
#include "gather_kernel.cuh"
#include "kernels.cuh"

namespace tmops {
namespace {

constexpr int kFewChannels = 4, kManyChannels = 16;

struct Tiles {
  Tiling tiling;
  Index per_image;
  LaunchShape shape;

  Tiles(Index batch, int channels, int chunk, int rows, int columns) {
    const int width = power_of_two(columns, 4, 32), height = kTileThreads / width;
    tiling.chunk = std::max(chunk, 1);
    // With few channels, setting up a thread would otherwise cost as much as its work.
    tiling.repeats = chunk <= kFewChannels ? 4 : 2;
    tiling.across = ceil_div(columns, width);
    tiling.down = ceil_div(rows, height * tiling.repeats);
    tiling.chunks = std::max<Index>(ceil_div(channels, tiling.chunk), 1);
    per_image = static_cast<Index>(tiling.across) * tiling.down * tiling.chunks;
    shape = {batch * per_image, dim3(width, height)};
  }
};

Tiles output_tiles(const SampleProblem& problem, int chunk) {
  return Tiles(problem.batch, problem.in.channels, std::min(chunk, problem.in.channels), problem.rows, problem.columns);
}

Tiles whole_output_tiles(const SampleProblem& problem) { return output_tiles(problem, problem.in.channels); }

Tiles input_tiles(const SampleProblem& problem) {
  const int chunk = problem.in.channels <= 2 * kFewChannels ? kFewChannels : kManyChannels;
  return Tiles(problem.batch, problem.in.channels, chunk, problem.in.height, problem.in.width);
}

void finish_theta(const Gpu& gpu, const SampleProblem& problem, const Tiles& tiles, const float* partials,
                  AnyArray grad_theta) {
  launch(gpu, theta_gradient_kernel, {problem.batch, kTileThreads}, problem, partials, tiles.per_image, grad_theta);
}

}  // namespace

void set_axes(SampleProblem& problem, Alignment alignment, bool has_image) {
  const int sources[2] = {problem.in.width, problem.in.height}, outputs[2] = {problem.columns, problem.rows};
  for (int r = 0; r < 2; ++r) {
    Axis& axis = problem.axes[r];
    const double scale = !has_image ? 1.0 : (sources[r] - (alignment == Alignment::kEdges ? 0 : 1)) / 2.0;
    axis.scale = scale;
    axis.offset = has_image ? (sources[r] - 1) / 2.0 : 0.0;
    for (int m = 0; m < 2; ++m) {
      const int intervals = outputs[m] - (alignment == Alignment::kCentres ? 1 : 0);
      const double step = intervals > 0 ? 2.0 / intervals : 0.0;
      axis.step[m] = scale * step;
      axis.origin[m] = alignment == Alignment::kShortGrid ? -scale : -scale * step * (outputs[m] - 1) / 2;
    }
  }
}

Index sampler_workspace_floats(const SampleProblem& problem) {
  return Moments::kFloats * std::max(whole_output_tiles(problem).shape.blocks, input_tiles(problem).shape.blocks);
}

void affine_grid(const Gpu& gpu, const SampleProblem& problem, AnyArray grid) {
  const Tiles tiles = whole_output_tiles(problem);
  launch(gpu, affine_grid_kernel, tiles.shape, problem, tiles.tiling, grid);
}

void affine_grid_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray grad, float* workspace,
                          AnyArray grad_theta) {
  const Tiles tiles = whole_output_tiles(problem);
  launch(gpu, affine_grid_backward_kernel, tiles.shape, problem, tiles.tiling, grad, workspace);
  finish_theta(gpu, problem, tiles, workspace, grad_theta);
}

void sample(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* output) {
  const Tiles tiles = output_tiles(problem, kManyChannels);
  with_dtype(input.dtype, [&](auto element) {
    using T = decltype(element);
    launch(gpu, sample_kernel<T>, tiles.shape, problem, tiles.tiling, static_cast<const T*>(input.data),
           static_cast<T*>(output));
  });
}

void sample_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray input, const void* grad, float* workspace,
                     void* grad_input, AnyArray grad_points) {
  const bool gathers = problem.affine && grad_input;
  const Tiles tiles = gathers ? input_tiles(problem) : whole_output_tiles(problem);
  const bool needs_theta = problem.affine && grad_points.data;
  float* partials = needs_theta ? workspace : nullptr;
  with_dtype(input.dtype, [&](auto element) {
    using T = decltype(element);
    const T *x = static_cast<const T*>(input.data), *g = static_cast<const T*>(grad);
    if (gathers) {
      auto kernel = affine_gather_kernel<T, kManyChannels>;
      if (tiles.tiling.chunk == kFewChannels) kernel = affine_gather_kernel<T, kFewChannels>;
      launch(gpu, kernel, tiles.shape, problem, tiles.tiling, x, g, static_cast<T*>(grad_input), partials);
    } else {
      launch(gpu, sample_backward_kernel<T>, tiles.shape, problem, tiles.tiling, x, g, static_cast<float*>(grad_input),
             problem.affine ? AnyArray{} : grad_points, partials);
    }
  });
  if (needs_theta) finish_theta(gpu, problem, tiles, partials, grad_points);
}

}  // namespace tmops
