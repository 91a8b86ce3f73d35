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

constexpr int kChannelsInFlight = 4;  // at most; images with fewer get kernels that need fewer registers

template <class T, int Channels>
__global__ void __launch_bounds__(kTileThreads, Channels == 1 ? kMostResidentTiles : 4)
    sample_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input, T* __restrict__ output) {
  const Tile tile(tiling);
  SamplePoints points(problem, tiling, tile);
  const Index out_plane = problem.rows * problem.columns;
  const int channels = min(tiling.chunk, problem.in.channels - tile.first_channel);
  if (channels <= 0) return;
  input += offset_of(problem.input_strides, tile.image, tile.first_channel);
  output += (static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel) * out_plane;
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Corners corners(problem.in, points.take(row));
    CornerReader<T> reader(corners, input, problem.input_strides);
    T* to = output + (row * problem.columns + tile.column);
    int left = channels;
#pragma unroll 1
    do {
      Pack<T, 4> values[Channels];
#pragma unroll
      for (int c = 0; c < Channels; ++c) values[c] = reader.next(c == 0 || c < left);
#pragma unroll
      for (int c = 0; c < Channels; ++c, to += out_plane) {
        float total = 0.f;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
          total = fmaf(corners.weight(corner), widen(values[c].at[corner]), total);
        }
        if (c == 0 || c < left) *to = narrow<T>(total);
      }
      left -= Channels;
    } while (Channels == kChannelsInFlight && left > 0);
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

// Gives the points' gradient, to `grad_grid` or as moments to `partials`, and adds the image's to `sums`. Each may be
// null. For a grid's gradient, a block must cover all channels.
template <class T, int Channels>
__global__ void __launch_bounds__(kTileThreads, Channels == kChannelsInFlight ? 3 : 4)
    sample_backward_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input,
                           const T* __restrict__ grad, float* sums, AnyArray grad_grid, float* partials) {
  const Tile tile(tiling);
  SamplePoints points(problem, tiling, tile);
  const int channels = min(tiling.chunk, problem.in.channels - tile.first_channel);
  const int plane = problem.in.height * problem.in.width;
  const Index first_plane = static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel;
  const bool needs_points = grad_grid.data || partials;
  input += offset_of(problem.input_strides, tile.image, tile.first_channel);
  grad += offset_of(problem.grad_strides, tile.image, tile.first_channel);
  Moments moments;
  // Lanes work together, so those beyond the edges take every step too.
#pragma unroll 1
  for (int turn = 0; turn < tiling.repeats; ++turn) {
    const int row = tile.row + turn * blockDim.y;
    const bool real = row < problem.rows && tile.column < problem.columns;
    const Corners corners(problem.in, points.take(row));
    const Scatter scatter(problem, corners, sums != nullptr);
    CornerReader<T> reader(corners, input, problem.input_strides);
    const T* from_grad = grad + (real ? within_plane(problem.grad_strides, row, tile.column) : 0);
    float* to = sums + first_plane * plane;
    Point slope = {0.f, 0.f};
    int done = 0;
#pragma unroll 1
    do {
      T grads[Channels];
      Pack<T, 4> values[Channels];
#pragma unroll
      for (int c = 0; c < Channels; ++c, from_grad += problem.grad_strides.channel) {
        grads[c] = real && done + c < channels ? *from_grad : T{};
        values[c] = reader.next(needs_points && done + c < channels);
      }
#pragma unroll
      for (int c = 0; c < Channels; ++c, to += plane) {
        if (done + c >= tiling.chunk) break;
        const float g = widen(grads[c]);
        if (sums) scatter.add(to, g, done + c < channels);
        const auto v = [&](int corner) { return widen(values[c].at[corner]); };
        slope.x += g * ((1.f - corners.down) * (v(1) - v(0)) + corners.down * (v(3) - v(2)));
        slope.y += g * ((1.f - corners.right) * (v(2) - v(0)) + corners.right * (v(3) - v(1)));
      }
      done += Channels;
    } while (Channels == kChannelsInFlight && done < tiling.chunk);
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
