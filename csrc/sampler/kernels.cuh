// The affine grid and bilinear sampling, with a thread for each output pixel.
#pragma once

#include "scatter.cuh"

namespace tmops {

__global__ void __launch_bounds__(kTileThreads)
    affine_grid_kernel(SampleProblem problem, Tiling tiling, AnyArray grid) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Point point = map.at(row, tile.column);
    store_floats(grid, grid_offset(problem, tile.image, row, tile.column), Pack<float, 2>{{point.x, point.y}});
  });
}

__global__ void __launch_bounds__(kTileThreads)
    affine_grid_backward_kernel(SampleProblem problem, Tiling tiling, AnyArray grad, float* partials) {
  const Tile tile(tiling);
  Moments moments;
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Pack<float, 2> g = load_floats<2>(grad, grid_offset(problem, tile.image, row, tile.column));
    moments.add(row, tile.column, {g.at[0], g.at[1]});
  });
  moments.write_block(partials);
}

constexpr int kChannelsInFlight = 4;

template <class T>
__global__ void __launch_bounds__(kTileThreads)
    sample_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input, T* __restrict__ output) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const Strides& strides = problem.input_strides;
  const Index out_plane = problem.rows * problem.columns;
  const int channels = min(tiling.chunk, problem.in.channels - tile.first_channel);
  input += offset_of(strides, tile.image, tile.first_channel);
  output += (static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel) * out_plane;
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Corners corners(problem, map, tile.image, row, tile.column);
    const T* from = input;
    T* to = output + (row * problem.columns + tile.column);
#pragma unroll 1
    for (int left = channels; left > 0; left -= kChannelsInFlight) {
      Pack<T, 4> values[kChannelsInFlight];
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c, from += strides.channel) {
        values[c] = corners.read(from, strides, c < left);
      }
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c, to += out_plane) {
        float total = 0.f;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          total = fmaf(corners.weight(corner), widen(values[c].at[corner]), total);
        }
        if (c < left) *to = narrow<T>(total);
      }
    }
  });
}

// Adds one pixel's slopes along threadIdx.z, in a fixed order, for the thread at z = 0.
TM_DEVICE Point sum_over_chunks(Point slope) {
  __shared__ Point of_thread[kTileThreads];
  if (blockDim.z == 1) return slope;
  __syncthreads();  // an earlier call may still be reading
  of_thread[thread_in_block()] = slope;
  __syncthreads();
  const int pixels = blockDim.x * blockDim.y;
#pragma unroll 1
  for (int other = thread_in_block() + pixels; threadIdx.z == 0 && other < kTileThreads; other += pixels) {
    slope.x += of_thread[other].x, slope.y += of_thread[other].y;
  }
  return slope;
}

// Gives the points' gradient, to `grad_grid` or as moments to `partials`, and scatters the image's. Each may be null.
// For a grid's gradient, a block must cover all channels.
template <class T>
__global__ void __launch_bounds__(kTileThreads, 3)
    sample_backward_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input,
                           const T* __restrict__ grad, PixelSums sums, AnyArray grad_grid, float* partials) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const int channels = min(tiling.chunk, problem.in.channels - tile.first_channel);
  const bool needs_points = grad_grid.data || partials;
  input += offset_of(problem.input_strides, tile.image, tile.first_channel);
  grad += offset_of(problem.grad_strides, tile.image, tile.first_channel);
  Moments moments;
  // Lanes work together, so those beyond the edges take every step too.
#pragma unroll 1
  for (int turn = 0; turn < tiling.repeats; ++turn) {
    const int row = tile.row + turn * blockDim.y;
    const bool real = row < problem.rows && tile.column < problem.columns;
    const Corners corners(problem, map, tile.image, row, tile.column);
    const Scatter scatter(problem, corners, sums, tile.image);
    const T *from = input, *from_grad = grad + (real ? within_plane(problem.grad_strides, row, tile.column) : 0);
    float* to = sums.data + (static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel) * sums.slots;
    Point slope = {0.f, 0.f};
#pragma unroll 1
    for (int done = 0; done < tiling.chunk; done += kChannelsInFlight) {
      T grads[kChannelsInFlight];
      Pack<T, 4> values[kChannelsInFlight];
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c) {
        grads[c] = real && done + c < channels ? *from_grad : T{};
        values[c] = corners.read(from, problem.input_strides, needs_points && done + c < channels);
        from_grad += problem.grad_strides.channel, from += problem.input_strides.channel;
      }
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c, to += sums.slots) {
        const float g = widen(grads[c]);
        if (sums.data && done + c < tiling.chunk) scatter.add(to, g, done + c < channels);
        const auto v = [&](int corner) { return widen(values[c].at[corner]); };
        slope.x += g * ((1.f - corners.down) * (v(1) - v(0)) + corners.down * (v(3) - v(2)));
        slope.y += g * ((1.f - corners.right) * (v(2) - v(0)) + corners.right * (v(3) - v(1)));
      }
    }
    moments.add(row, tile.column, slope);
    if (!grad_grid.data) continue;
    slope = sum_over_chunks(slope);
    if (real && threadIdx.z == 0) {
      store_floats(grad_grid, grid_offset(problem, tile.image, row, tile.column),
                   Pack<float, 2>{{slope.x * problem.axes[0].scale, slope.y * problem.axes[1].scale}});
    }
  }
  if (partials) moments.write_block(partials);
}

}  // namespace tmops
