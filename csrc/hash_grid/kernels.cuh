// The multiresolution hash grid.
//
// Its cost is the number of scattered requests to L2, not bytes. The two vertices of a cell's edge along x are
// neighbours in a dense level, and since x is multiplied by one they mostly share a 32-byte sector in a hashed level
// too. So two adjacent lanes take the two sides of a cell, and the hardware merges their requests: 5 in place of 8.
#pragma once

#include "../common/reduce.cuh"
#include "cell.cuh"

namespace tmops {

constexpr int kPointsPerThread = 4;

// A launch covers output columns [first_column, end_column), Width to a pair of lanes along threadIdx.x. All points
// pass through a few levels before any starts on the next few, so the rows in use fit in L2.
struct GridSlice {
  int first_column, end_column;
  unsigned point_blocks;
};

template <int Width>
struct Assignment {
  int side, column, feature;
  bool exists;
  Index first_point;
  GridLevel level;

  TM_DEVICE Assignment(const GridProblem& problem, const GridSlice& slice) : side(threadIdx.x % 2) {
    column = slice.first_column + (blockIdx.x / slice.point_blocks * blockDim.x + threadIdx.x) / 2 * Width;
    exists = column < slice.end_column;
    if (!exists) column = slice.first_column;
    feature = column % problem.features;
    level = problem.levels[column / problem.features];
    first_point = static_cast<Index>(blockIdx.x % slice.point_blocks) * blockDim.y * kPointsPerThread + threadIdx.y;
  }

  TM_DEVICE Index point(const GridProblem& problem, int turn) const {
    return exists ? first_point + turn * blockDim.y : problem.count;
  }

  TM_DEVICE Index output_offset(const GridProblem& problem, Index point) const {
    return point * (problem.level_count * problem.features) + column;
  }
};

template <int Dims, int Width>
__global__ void __launch_bounds__(kGridThreads)
    hash_grid_kernel(GridProblem problem, GridSlice slice, AnyArray output) {
  const Assignment<Width> job(problem, slice);
#pragma unroll 1
  for (int turn = 0; turn < kPointsPerThread; ++turn) {
    const Index point = job.point(problem, turn);
    const Cell<Dims> cell(problem, job.level, point);
    Pack<float, Width> sums = {};
    cell.each_four(job.side, [&](int first) {
      Pack<float, Width> values[4];
      cell.read(problem, first, job.feature, values);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int f = 0; f < Width; ++f) sums.at[f] = fmaf(cell.weight(first | 2 * i), values[i].at[f], sums.at[f]);
      }
    });
#pragma unroll
    for (int f = 0; f < Width; ++f) sums.at[f] = warp_reduce(cell.inside ? sums.at[f] : 0.f, Sum(), 2);
    if (job.side == 0 && point < problem.count) store_floats(output, job.output_offset(problem, point), sums);
  }
}

// `sums` is fp32 whatever the table's type, and holds the table's rows from `first_row` on.
template <int Dims, int Width>
__global__ void __launch_bounds__(kGridThreads)
    hash_grid_scatter_kernel(GridProblem problem, GridSlice slice, AnyArray grad, Index first_row, float* sums) {
  const Assignment<Width> job(problem, slice);
#pragma unroll 1
  for (int turn = 0; turn < kPointsPerThread; ++turn) {
    const Index point = job.point(problem, turn);
    if (point >= problem.count) return;
    const Pack<float, Width> g = load_floats<Width>(grad, job.output_offset(problem, point));
    const Cell<Dims> cell(problem, job.level, point);
    cell.each_four(job.side, [&](int first) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int corner = first | 2 * i;
        float shares[Width];
#pragma unroll
        for (int f = 0; f < Width; ++f) shares[f] = cell.weight(corner) * g.at[f];
        float* to = sums + ((cell.row(corner) - first_row) * problem.features + job.feature);
        if (cell.exists(corner)) atomic_add(to, shares);
      }
    });
  }
}

__global__ void __launch_bounds__(kGridThreads)
    hash_grid_narrow_kernel(const float* sums, Index count, AnyArray grad_table, Index first) {
  const Index at = 8 * (static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x);  // levels have 8 n rows
  if (at < count) store_floats(grad_table, first + at, load_pack<8>(sums + at));
}

// A pair of lanes takes one point through every level.
template <int Dims, int Width>
__global__ void __launch_bounds__(kGridThreads)
    hash_grid_points_kernel(GridProblem problem, AnyArray grad, float* grad_points) {
  const Index point = (static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x) / 2;
  float sums[Dims] = {};
#pragma unroll 1
  for (int l = 0; l < problem.level_count; ++l) {
    const GridLevel level = problem.levels[l];
    const Cell<Dims> cell(problem, level, point);
    if (!cell.inside) break;
#pragma unroll 1
    for (int feature = 0; feature < problem.features; feature += Width) {
      const auto g = load_floats<Width>(grad, (point * problem.level_count + l) * problem.features + feature);
      cell.each_four(threadIdx.x % 2, [&](int first) {
        Pack<float, Width> values[4];
        cell.read(problem, first, feature, values);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          float product = 0.f;
#pragma unroll
          for (int f = 0; f < Width; ++f) product = fmaf(g.at[f], values[i].at[f], product);
#pragma unroll
          for (int d = 0; d < Dims; ++d) sums[d] = fmaf(level.scale * product, cell.weight(first | 2 * i, d), sums[d]);
        }
      });
    }
  }
#pragma unroll
  for (int d = 0; d < Dims; ++d) {
    const float total = warp_reduce(sums[d], Sum(), 2) * problem.inverse_extent;
    if (threadIdx.x % 2 == 0 && d < problem.dims && point < problem.count)
      grad_points[point * problem.dims + d] = total;
  }
}

}  // namespace tmops
