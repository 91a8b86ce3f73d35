#include "launch.h"

#include "../common/launch.cuh"
#include "band_kernels.cuh"
#include "gather_kernel.cuh"
#include "kernels.cuh"

namespace tmops {
namespace {

constexpr int kManyChannels = 16;

// A block of at most `pixels` that wastes few threads on a plane of this shape.
dim3 block_for(int rows, int columns, int pixels) {
  const int width = power_of_two(columns, 1, std::min(pixels, kWarp)), height = power_of_two(rows, 1, pixels / width);
  return dim3(power_of_two(columns, width, pixels / height), height);
}

struct Tiles {
  Tiling tiling;
  LaunchShape shape;

  // A block that has too few pixels is filled along z.
  Tiles(const Gpu& gpu, Index batch, Planes planes, int chunk, dim3 block) : batch_(batch) {
    block.z = std::min<int>(kTileThreads / (block.x * block.y), 64);
    block.x = kTileThreads / (block.y * block.z);
    tiling.chunk = std::max(std::min<int>(chunk, ceil_div(planes.channels, block.z)), 1);
    tiling.chunks = std::max<Index>(ceil_div(planes.channels, tiling.chunk * block.z), 1);
    tiling.across = ceil_div(planes.width, block.x);
    // With few channels, setting up a thread costs as much as a pixel's work. But first the GPU must be full.
    const Index strips = ceil_div(planes.height, block.y), tiles = batch * tiling.chunks * tiling.across * strips;
    const Index most = std::min<Index>(tiles / (12 * gpu.multiprocessors), tiling.chunk <= 4 ? 16 : 2);
    tiling.repeats = std::max<Index>(most, 1);
    shape.threads = block;
    set_down(ceil_div(strips, tiling.repeats));
  }

  void set_down(Index down) {
    tiling.down = down;
    shape.blocks = batch_ * per_image();
  }

  Index per_image() const { return static_cast<Index>(tiling.across) * tiling.down * tiling.chunks; }

 private:
  Index batch_;
};

// For kernels that have no use for z.
Tiles flat_tiles(const Gpu& gpu, Index batch, Planes planes, int chunk) {
  dim3 block = block_for(planes.height, planes.width, kTileThreads);
  block.y = kTileThreads / block.x;
  return Tiles(gpu, batch, planes, chunk, block);
}

Tiles grid_tiles(const Gpu& gpu, const SampleProblem& problem) {
  return flat_tiles(gpu, problem.batch, {1, problem.rows, problem.columns}, 1);
}

Index samples_of(const SampleProblem& problem) { return static_cast<Index>(problem.rows) * problem.columns; }

// How many threads must share a pixel's channels for a multiprocessor to get `threads`.
int sharers(const Gpu& gpu, const SampleProblem& problem, int threads) {
  const Index wanted = ceil_div(threads * gpu.multiprocessors, std::max<Index>(problem.batch * samples_of(problem), 1));
  return power_of_two(std::min<Index>(wanted, problem.in.channels / kChannelsInFlight), 1, 32);
}

Tiles output_tiles(const Gpu& gpu, const SampleProblem& problem, bool all_channels_in_a_block) {
  const Planes out = {problem.in.channels, problem.rows, problem.columns};
  // Sharing within a block leaves it fewer pixels, and so less use of each plane that it brings into L1.
  const int threads = sharers(gpu, problem, all_channels_in_a_block ? 512 : 4096);
  if (all_channels_in_a_block) {
    // A block narrower than a warp reads parts of cache lines, so it is for when even the blocks are too few.
    const bool few = problem.batch * samples_of(problem) < 4 * kWarp * gpu.multiprocessors;
    const int pixels = kTileThreads / std::min(threads, few ? 32 : kTileThreads / kWarp);
    return Tiles(gpu, problem.batch, out, out.channels, block_for(out.height, out.width, pixels));
  }
  const int chunk = std::min<Index>(round_up(ceil_div(out.channels, threads), kChannelsInFlight), kManyChannels);
  return Tiles(gpu, problem.batch, out, chunk, block_for(out.height, out.width, kTileThreads));
}

Tiles input_tiles(const Gpu& gpu, const SampleProblem& problem) {
  Tiles tiles = flat_tiles(gpu, problem.batch, problem.in, problem.in.channels <= 8 ? 4 : kManyChannels);
  // An output far larger than the input needs more blocks than the input has tiles. These only join teams.
  const Index down = ceil_div(samples_of(problem), 16 * kTileThreads * std::max(tiles.tiling.across, 1u));
  tiles.set_down(std::max<Index>(tiles.tiling.down, std::min<Index>(down, 1024)));
  return tiles;
}

// Calls `body` with room for the tiles' moments, or with null if theta needs no gradient.
template <class Body>
void with_moments(const Gpu& gpu, const SampleProblem& problem, const Tiles& tiles, AnyArray grad_theta, Body body) {
  if (!problem.affine || !grad_theta.data) return body(nullptr);
  float* partials = gpu.scratch<float>(Moments::kFloats * tiles.shape.blocks);
  body(partials);
  launch(gpu, theta_gradient_kernel, {problem.batch, kTileThreads}, problem, partials, tiles.per_image(), grad_theta);
}

template <class T>
void gather(const Gpu& gpu, const SampleProblem& problem, const T* input, const T* grad, T* grad_input,
            AnyArray grad_theta) {
  const Tiles tiles = input_tiles(gpu, problem);
  // Few samples leave most of the gradient zero, which is written fastest on its own.
  const Index plane = problem.in.height * problem.in.width;
  const bool cleared = 32 * samples_of(problem) <= plane;
  if (cleared) gpu.clear(grad_input, problem.batch * problem.in.channels * plane * sizeof(T));
  auto kernel = affine_gather_kernel<T, kManyChannels>;
  if (tiles.tiling.chunk <= 4) kernel = affine_gather_kernel<T, 4>;
  if (tiles.tiling.chunk <= 3) kernel = affine_gather_kernel<T, 3>;
  with_moments(gpu, problem, tiles, grad_theta, [&](float* partials) {
    launch(gpu, kernel, tiles.shape, problem, tiles.tiling, input, grad, grad_input, cleared, partials);
  });
}

// Gives the points' gradient and adds the image's to `sums`, either of which may be null.
template <class T>
void scatter(const Gpu& gpu, const SampleProblem& problem, const T* input, const T* grad, float* sums,
             AnyArray grad_points) {
  if (!sums && !grad_points.data) return;
  const AnyArray grad_grid = problem.affine ? AnyArray{} : grad_points;
  const Tiles tiles = output_tiles(gpu, problem, grad_grid.data != nullptr);
  auto kernel = sample_backward_kernel<T, kChannelsInFlight>;
  if (tiles.tiling.chunk <= 2) kernel = sample_backward_kernel<T, 2>;
  with_moments(gpu, problem, tiles, grad_points, [&](float* partials) {
    launch(gpu, kernel, tiles.shape, problem, tiles.tiling, input, grad, sums, grad_grid, partials);
  });
}

Index elements_of(const SampleProblem& problem) {
  return problem.batch * problem.in.channels * problem.in.height * problem.in.width;
}

Index bands_in(const Planes& in) { return ceil_div(in.height, kBandFloats / in.width); }

// A crowd of samples, which covers perhaps a fortieth of the rows, falls to few blocks. It must be small, or small
// beside the work that bands save. An fp32 gradient holds its own sums, so it has little to gain.
bool suits_bands(const SampleProblem& problem, Dtype dtype) {
  const Planes& in = problem.in;
  if (dtype == Dtype::kFloat || in.width > kBandFloats || bands_in(in) > kMostBands) return false;
  const Index samples = samples_of(problem), crowd = samples / ceil_div(bands_in(in), 40);
  return samples <= 2048 || (2 * samples <= in.height * in.width && 100 * crowd <= elements_of(problem));
}

void sum_in_bands(const Gpu& gpu, const SampleProblem& problem, AnyArray grad, AnyArray grad_input) {
  const Planes& in = problem.in;
  const Index samples = samples_of(problem), planes = problem.batch * in.channels;
  Bands bands = {};
  bands.count = bands_in(in);
  bands.rows = ceil_div(in.height, bands.count);
  const Index most = std::min({Index{kBandFloats} / (in.height * in.width), 2048 / std::max<Index>(samples, 1),
                               planes / (4 * gpu.multiprocessors)});
  bands.channels = std::max<Index>(most, 1);
  bands.groups = ceil_div(in.channels, bands.channels);
  // Sorting pays once the blocks would spend about as long on other bands' samples as a launch takes.
  if (planes * (bands.count - 1) * samples > 1 << 21) {
    bands.part_size = round_up(ceil_div(samples, kWarp), kSortThreads);
    bands.parts = ceil_div(samples, bands.part_size);
    bands.order = gpu.scratch<int>(problem.batch * (samples + bands.parts * (2 * bands.count + 2)));
    bands.starts = bands.order + problem.batch * samples;
    launch(gpu, sort_samples_kernel, {problem.batch * bands.parts, kSortThreads}, problem, bands);
  }
  launch(gpu, band_gradient_kernel, {problem.batch * bands.groups * bands.count, kTileThreads}, problem, bands, grad,
         grad_input);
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

void affine_grid(const Gpu& gpu, const SampleProblem& problem, AnyArray grid) {
  const Tiles tiles = grid_tiles(gpu, problem);
  launch(gpu, affine_grid_kernel, tiles.shape, problem, tiles.tiling, grid);
}

void affine_grid_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray grad, AnyArray grad_theta) {
  const Tiles tiles = grid_tiles(gpu, problem);
  with_moments(gpu, problem, tiles, grad_theta, [&](float* partials) {
    launch(gpu, affine_grid_backward_kernel, tiles.shape, problem, tiles.tiling, grad, partials);
  });
}

void sample(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* output) {
  const Tiles tiles = output_tiles(gpu, problem, false);
  with_dtype(input.dtype, [&](auto element) {
    using T = decltype(element);
    auto kernel = sample_kernel<T, kChannelsInFlight>;
    if (tiles.tiling.chunk <= 3) kernel = sample_kernel<T, 3>;
    if (tiles.tiling.chunk == 1) kernel = sample_kernel<T, 1>;
    launch(gpu, kernel, tiles.shape, problem, tiles.tiling, static_cast<const T*>(input.data), static_cast<T*>(output));
  });
}

void sample_backward(const Gpu& gpu, const SampleProblem& problem, AnyArray input, void* grad, void* grad_input,
                     AnyArray grad_points) {
  with_dtype(input.dtype, [&](auto element) {
    using T = decltype(element);
    const T *image = static_cast<const T*>(input.data), *g = static_cast<const T*>(grad);
    const AnyArray result = {grad_input, input.dtype};
    const Index count = elements_of(problem);
    if (!grad_input) {
      scatter(gpu, problem, image, g, nullptr, grad_points);
    } else if (problem.affine) {
      gather(gpu, problem, image, g, static_cast<T*>(grad_input), grad_points);
    } else if (suits_bands(problem, input.dtype)) {
      scatter(gpu, problem, image, g, nullptr, grad_points);
      sum_in_bands(gpu, problem, {grad, input.dtype}, result);
    } else if (input.dtype == Dtype::kFloat) {
      gpu.clear(grad_input, count * sizeof(float));
      scatter(gpu, problem, image, g, static_cast<float*>(grad_input), grad_points);
    } else {
      float* sums = gpu.zeros<float>(count);
      scatter(gpu, problem, image, g, sums, grad_points);
      launch(gpu, round_sums_kernel, {ceil_div(count, 8 * kTileThreads), kTileThreads}, sums, count, result);
    }
  });
}

}  // namespace tmops
