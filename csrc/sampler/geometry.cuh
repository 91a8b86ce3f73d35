// Which pixels a block takes, where they sample, and how gradients of those places add up to theta's.
#pragma once

#include "../common/memory.cuh"
#include "../common/reduce.cuh"
#include "problem.h"

namespace tmops {

constexpr int kTileThreads = 256;
constexpr int kMostResidentTiles = TM_ARCH == 750 ? 4 : 6;  // on a multiprocessor

// Blocks are two-dimensional so that a rotated tile still reads a compact part of the image. Each covers `repeats`
// times its own height. A thread takes `chunk` channels, and threadIdx.z runs over neighbouring chunks.
struct Tiling {
  unsigned across, down, chunks;
  int chunk, repeats;
};

struct Tile {
  unsigned image;
  int first_channel, row, column;

  TM_DEVICE Tile(const Tiling& tiling) {
    const unsigned strip = blockIdx.x / tiling.across, plane = strip / tiling.down;
    column = (blockIdx.x - strip * tiling.across) * blockDim.x + threadIdx.x;
    row = (strip - plane * tiling.down) * tiling.repeats * blockDim.y + threadIdx.y;
    image = plane / tiling.chunks;
    first_channel = ((plane - image * tiling.chunks) * blockDim.z + threadIdx.z) * tiling.chunk;
  }

  TM_DEVICE int end_row(const Tiling& tiling, int rows, int columns) const {
    return column < columns ? min(rows, row + tiling.repeats * static_cast<int>(blockDim.y)) : 0;
  }

  // Calls `body` with each of this thread's rows that exist.
  template <class Body>
  TM_DEVICE void each_row(const Tiling& tiling, int rows, int columns, Body body) const {
    const int end = end_row(tiling, rows, columns);
#pragma unroll 1
    for (int at = row; at < end; at += blockDim.y) body(at);
  }
};

TM_DEVICE Index offset_of(const Strides& strides, Index image, int channel) {
  return image * strides.image + channel * strides.channel;
}

TM_DEVICE int within_plane(const Strides& strides, int row, int column) {
  return row * strides.row + column * strides.column;
}

// One source coordinate, in pixels, as a function of the output pixel.
struct Linear {
  float per_column, per_row, constant;

  TM_DEVICE float at_row(float row) const { return fmaf(per_row, row, constant); }
  // Every kernel rounds in this one way, so all agree on which side of a pixel a point falls.
  TM_DEVICE float at(float row, float column) const { return fmaf(per_column, column, at_row(row)); }
};

struct Point {
  float x, y;
};

struct Affine {
  Linear x, y;

  TM_DEVICE Affine(const SampleProblem& problem, Index image) {
    float theta[6] = {};
    if (problem.affine) {
      with_pointer(problem.points, [&](auto* data) {
#pragma unroll
        for (int i = 0; i < 6; ++i) theta[i] = widen(data[6 * image + i]);
      });
    }
    x = along(problem.axes[0], theta);
    y = along(problem.axes[1], theta + 3);
  }

  TM_DEVICE Point at(float row, float column) const { return {x.at(row, column), y.at(row, column)}; }

 private:
  static TM_DEVICE Linear along(const Axis& axis, const float* theta) {
    const float centre = fmaf(theta[2], axis.scale, axis.offset);
    return {theta[0] * axis.step[0], theta[1] * axis.step[1],
            fmaf(theta[0], axis.origin[0], fmaf(theta[1], axis.origin[1], centre))};
  }
};

TM_DEVICE Index grid_offset(const SampleProblem& problem, Index image, int row, int column) {
  return 2 * (image * (problem.rows * problem.columns) + (row * problem.columns + column));
}

// A thread's sums of each coordinate's gradient times column, row and one.
class Moments {
 public:
  static constexpr int kFloats = 8;  // six, padded for warp_sums

  TM_DEVICE void add(float row, float column, Point grad) {
    sums_[0] += grad.x * column, sums_[1] += grad.x * row, sums_[2] += grad.x;
    sums_[4] += grad.y * column, sums_[5] += grad.y * row, sums_[6] += grad.y;
  }

  // Many gradients at once: their sum, and their sums weighed by how far they lie past `row` and past `column`.
  TM_DEVICE void add(float row, float column, Point grad, Point down, Point across) {
    add(row, column, grad);
    sums_[0] += across.x, sums_[1] += down.x, sums_[4] += across.y, sums_[5] += down.y;
  }

  // Every thread of the block must call these. Lane i of the first warp gets the total of sums[i % kFloats].
  static TM_DEVICE float block_total(const float (&sums)[kFloats]) {
    __shared__ float of_warp[kTileThreads / kWarp][kFloats];
    const int thread = thread_in_block();
    float total = warp_sums(sums, thread);
    if (thread % kWarp < kFloats) of_warp[thread / kWarp][thread % kWarp] = total;
    __syncthreads();
    if (thread >= kWarp) return 0.f;
#pragma unroll
    for (int warp = 1; warp < kTileThreads / kWarp; ++warp) total += of_warp[warp][thread % kFloats];
    return total;
  }

  TM_DEVICE void write_block(float* partials) const {
    const float total = block_total(sums_);
    if (thread_in_block() < kFloats) partials[static_cast<Index>(blockIdx.x) * kFloats + thread_in_block()] = total;
  }

 private:
  float sums_[kFloats] = {};
};

// One block for each image turns the moments of its tiles into theta's gradient.
__global__ void __launch_bounds__(kTileThreads)
    theta_gradient_kernel(SampleProblem problem, const float* partials, Index tiles, AnyArray grad_theta) {
  partials += blockIdx.x * tiles * Moments::kFloats;
  Pack<float, Moments::kFloats> sums = {};
#pragma unroll 1
  for (Index tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
    const auto partial = load_pack<Moments::kFloats>(partials + tile * Moments::kFloats);
#pragma unroll
    for (int i = 0; i < Moments::kFloats; ++i) sums.at[i] += partial.at[i];
  }
  const float total = Moments::block_total(sums.at);
  // Lane 4 r + m now holds moment m of axis r, and the third of each is the plain sum.
  const int r = threadIdx.x / 4 % 2, m = threadIdx.x % 4;
  const float plain = __shfl_sync(kWholeWarp, total, 4 * r + 2);
  if (threadIdx.x >= Moments::kFloats || m == 3) return;
  const Axis axis = r ? problem.axes[1] : problem.axes[0];
  const float value = m == 0   ? axis.step[0] * total + axis.origin[0] * plain
                      : m == 1 ? axis.step[1] * total + axis.origin[1] * plain
                               : axis.scale * plain;
  store(grad_theta, 6 * static_cast<Index>(blockIdx.x) + 3 * r + m, value);
}

}  // namespace tmops
