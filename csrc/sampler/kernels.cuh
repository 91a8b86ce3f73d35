// The affine grid and bilinear sampling, with a thread for each output pixel.
#pragma once

#include "geometry.cuh"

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

// The four pixels around the place that an output pixel samples: top left, top right, bottom left, bottom right.
class Corners {
 public:
  float right, down;  // the share of the right column, and of the bottom row

  TM_DEVICE Corners(const SampleProblem& problem, const Affine& map, Index image, int row, int column)
      : width_(problem.in.width) {
    Point point = map.at(row, column);
    if (!problem.affine) {
      const Pack<float, 2> given = load_floats<2>(problem.points, grid_offset(problem, image, row, column));
      point = {fmaf(given.at[0], problem.axes[0].scale, problem.axes[0].offset),
               fmaf(given.at[1], problem.axes[1].scale, problem.axes[1].offset)};
    }
    // Tested before conversion to an integer, and so that NaN fails.
    if (!(point.x >= -1.f && point.x < width_ && point.y >= -1.f && point.y < problem.in.height)) point = {-2.f, -2.f};
    const int left = floorf(point.x), top = floorf(point.y);
    right = point.x - left, down = point.y - top;
    offset_ = top * width_ + left;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const unsigned x = left + corner % 2, y = top + corner / 2;
      exists_[corner] = x < width_ && y < problem.in.height;
    }
  }

  TM_DEVICE float weight(int corner) const {
    return (corner % 2 ? right : 1.f - right) * (corner / 2 ? down : 1.f - down);
  }

  template <class T>
  TM_DEVICE Pack<float, 4> read(const T* plane, bool wanted) const {
    Pack<float, 4> values;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      values.at[corner] = widen(wanted && exists_[corner] ? *pixel(plane, corner) : T{});
    }
    return values;
  }

  TM_DEVICE void scatter(float* plane, float value) const {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      if (exists_[corner]) atomicAdd(pixel(plane, corner), weight(corner) * value);
    }
  }

 private:
  template <class T>
  TM_DEVICE T* pixel(T* plane, int corner) const {
    return plane + (offset_ + corner / 2 * width_) + corner % 2;
  }

  int width_, offset_;
  bool exists_[4];
};

constexpr int kChannelsInFlight = 4;

template <class T>
__global__ void __launch_bounds__(kTileThreads)
    sample_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input, T* __restrict__ output) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const Index in_plane = problem.in.height * problem.in.width, out_plane = problem.rows * problem.columns;
  const Index first_plane = static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel;
  const int channels = min(tiling.chunk, problem.in.channels - tile.first_channel);
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Corners corners(problem, map, tile.image, row, tile.column);
    const T* from = input + first_plane * in_plane;
    T* to = output + first_plane * out_plane + (row * problem.columns + tile.column);
#pragma unroll 1
    for (int left = channels; left > 0; left -= kChannelsInFlight) {
      Pack<float, 4> values[kChannelsInFlight];
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c, from += in_plane) values[c] = corners.read(from, c < left);
#pragma unroll
      for (int c = 0; c < kChannelsInFlight; ++c, to += out_plane) {
        float total = 0.f;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) total = fmaf(corners.weight(corner), values[c].at[corner], total);
        if (c < left) *to = narrow<T>(total);
      }
    }
  });
}

// Gives the points' gradient, to `grad_grid` or as moments to `partials`, and scatters the image's. Each may be null.
template <class T>
__global__ void __launch_bounds__(kTileThreads)
    sample_backward_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input,
                           const T* __restrict__ grad, float* grad_input, AnyArray grad_grid, float* partials) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const Index in_plane = problem.in.height * problem.in.width, out_plane = problem.rows * problem.columns;
  const Index first_plane = static_cast<Index>(tile.image) * problem.in.channels;
  Moments moments;
  tile.each_row(tiling, problem.rows, problem.columns, [&](int row) {
    const Corners corners(problem, map, tile.image, row, tile.column);
    const T* from = grad + first_plane * out_plane + (row * problem.columns + tile.column);
    Point slope = {0.f, 0.f};
#pragma unroll 2
    for (int c = 0; c < problem.in.channels; ++c, from += out_plane) {
      const float g = widen(*from);
      const Index plane = (first_plane + c) * in_plane;
      const Pack<float, 4> v = corners.read(input + plane, grad_grid.data || partials);
      if (grad_input) corners.scatter(grad_input + plane, g);
      slope.x += g * ((1.f - corners.down) * (v.at[1] - v.at[0]) + corners.down * (v.at[3] - v.at[2]));
      slope.y += g * ((1.f - corners.right) * (v.at[2] - v.at[0]) + corners.right * (v.at[3] - v.at[1]));
    }
    moments.add(row, tile.column, slope);
    if (grad_grid.data) {
      store_floats(grad_grid, grid_offset(problem, tile.image, row, tile.column),
                   Pack<float, 2>{{slope.x * problem.axes[0].scale, slope.y * problem.axes[1].scale}});
    }
  });
  if (partials) moments.write_block(partials);
}

}  // namespace tmops
