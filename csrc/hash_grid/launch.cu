#include "launch.h"

#include <cmath>
#include <type_traits>

#include "../common/launch.cuh"
#include "coarse_kernels.cuh"
#include "kernels.cuh"

namespace tmops {
namespace {

template <int Value>
using Constant = std::integral_constant<int, Value>;

// Calls `body` with the kernels' Dims and Width. The rare four and five dimensions get one variant, not two.
template <class Body>
void with_variant(const GridProblem& problem, bool pairs, Body body) {
  if (problem.dims > 3) {
    body(Constant<kMaxGridDims>{}, Constant<1>{});
  } else if (pairs && problem.features % 2 == 0) {
    body(Constant<3>{}, Constant<2>{});
  } else {
    body(Constant<3>{}, Constant<1>{});
  }
}

LaunchShape threads(Index count) { return {ceil_div(count, kGridThreads), kGridThreads}; }

struct Slice {
  GridSlice grid;
  LaunchShape shape;

  // A block covers `columns` of a point's output, which should make a whole sector.
  Slice(const GridProblem& problem, int first_level, int end_level, int width, int columns) {
    grid.first_column = first_level * problem.features;
    grid.end_column = end_level * problem.features;
    const int all = grid.end_column - grid.first_column;
    const int pairs = power_of_two(ceil_div(std::min(columns, all), width), 1, kWarp / 2);
    const int points = kGridThreads / (2 * pairs);
    grid.point_blocks = ceil_div(problem.count, points * kPointsPerThread);
    shape = {grid.point_blocks * ceil_div(all, pairs * width), dim3(2 * pairs, points)};
  }
};

constexpr Index kPassFloats = 4 << 20;  // 16 MiB, which stays in L2

CellRecords cell_records(const GridProblem& problem) {
  CellRecords records = {};
  for (int& l = records.levels; l < std::min(problem.level_count, kMaxCoarseLevels); ++l) {
    const double side = std::floor(std::fabs(problem.levels[l].scale + problem.shift)) + 2;  // one spare, for rounding
    const double cells = std::pow(side, problem.dims);
    const double end = records.first[l] + cells * (problem.features << problem.dims);
    if (!(4 * cells <= problem.count && end <= kPassFloats)) break;
    records.side[l] = side;
    records.first[l + 1] = end;
  }
  return records;
}

// Zeroing a pass brings it into L2 just before the atomics arrive, and a 16-bit table needs an fp32 copy of only that
// much. With an fp32 table and fewer updates than rows neither counts, and one pass saves launches.
Index pass_floats(const GridProblem& problem) {
  const GridLevel& last = problem.levels[problem.level_count - 1];
  const Index rows = static_cast<Index>(last.offset) + last.size;
  const bool sparse = (problem.count * problem.level_count << problem.dims) < rows;
  return sparse && problem.table.dtype == Dtype::kFloat ? rows * problem.features : kPassFloats;
}

// The table's gradient is summed a few levels at a time, the coarse ones first.
template <class Body>
void each_pass(const GridProblem& problem, int coarse_levels, Body body) {
  const Index most = pass_floats(problem);
  for (int first = 0, end = 0; first < problem.level_count; first = end) {
    Index floats = 0;
    for (; end < problem.level_count; ++end) {
      const Index more = static_cast<Index>(problem.levels[end].size) * problem.features;
      if (end > first && end >= coarse_levels && (end == coarse_levels || floats + more > most)) break;
      floats += more;
    }
    body(first, end, floats);
  }
}

// The sums of a pass, unless they go straight to an fp32 gradient, and after those of the first pass its records.
Index workspace_floats(const GridProblem& problem, const CellRecords& records) {
  Index most = 0;
  each_pass(problem, records.levels, [&](int first, int, Index floats) {
    const Index sums = problem.table.dtype == Dtype::kFloat ? 0 : floats;
    most = std::max(most, sums + (first == 0 ? records.first[records.levels] : 0));
  });
  return most;
}

}  // namespace

void hash_grid(const Gpu& gpu, const GridProblem& problem, AnyArray output) {
  with_variant(problem, true, [&](auto dims, auto width) {
    const Slice slice(problem, 0, problem.level_count, width, 32 / size_of(output.dtype));
    launch(gpu, hash_grid_kernel<decltype(dims)::value, decltype(width)::value>, slice.shape, problem, slice.grid,
           output);
  });
}

void hash_grid_table_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, AnyArray grad_table) {
  const bool in_place = grad_table.dtype == Dtype::kFloat;
  // Without a paired atomic, two features make one request only if they come from neighbouring lanes.
  const bool pairs = compiled_architecture(gpu, hash_grid_narrow_kernel) >= 90;
  CellRecords records = cell_records(problem);
  float* workspace = gpu.scratch<float>(workspace_floats(problem, records));
  each_pass(problem, records.levels, [&](int first, int end, Index floats) {
    const Index first_row = problem.levels[first].offset, first_float = first_row * problem.features;
    float* sums = in_place ? static_cast<float*>(grad_table.data) + first_float : workspace;
    gpu.clear(sums, floats * sizeof(float));
    with_variant(problem, pairs, [&](auto dims, auto width) {
      constexpr int kDims = decltype(dims)::value, kWidth = decltype(width)::value;
      if (first < records.levels) {
        const Index count = records.first[records.levels];
        records.data = workspace + (in_place ? 0 : floats);
        gpu.clear(records.data, count * sizeof(float));
        launch(gpu, hash_grid_record_kernel<kDims, kWidth>, threads(problem.count << problem.dims), problem, records,
               grad);
        launch(gpu, hash_grid_fold_kernel<kDims, kWidth>, threads(count / kWidth), problem, records, sums);
      } else {
        const Slice slice(problem, first, end, kWidth, 16);
        launch(gpu, hash_grid_scatter_kernel<kDims, kWidth>, slice.shape, problem, slice.grid, grad, first_row, sums);
      }
    });
    if (!in_place) launch(gpu, hash_grid_narrow_kernel, threads(floats / 8), sums, floats, grad_table, first_float);
  });
}

void hash_grid_point_gradient(const Gpu& gpu, const GridProblem& problem, AnyArray grad, float* grad_points) {
  with_variant(problem, true, [&](auto dims, auto width) {
    launch(gpu, hash_grid_points_kernel<decltype(dims)::value, decltype(width)::value>, threads(2 * problem.count),
           problem, grad, grad_points);
  });
}

}  // namespace tmops
