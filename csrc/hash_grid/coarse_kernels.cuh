// The table's gradient for levels that have far fewer cells than there are points.
//
// L2 adds one 32-byte sector at a time. A cell's 8 corners of 2 features lie in 5 sectors of the table, but fill only
// 2 when side by side. So points add into a record for each cell, and the few records are then folded into the table.
#pragma once

#include "cell.cuh"

namespace tmops {

constexpr int kMaxCoarseLevels = 16;

// A record is [features / Width][corner][Width].
struct CellRecords {
  float* data;
  int levels;                            // the first so many
  unsigned side[kMaxCoarseLevels];       // cells along an axis
  unsigned first[kMaxCoarseLevels + 1];  // floats before each level's records
};

// A lane for each corner of each point.
template <int Dims, int Width>
__global__ void __launch_bounds__(kGridThreads)
    hash_grid_record_kernel(GridProblem problem, CellRecords records, AnyArray grad) {
  const Index point = (static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x) >> problem.dims;
  const int corner = threadIdx.x & ((1 << problem.dims) - 1);
#pragma unroll 1
  for (int l = 0; l < records.levels; ++l) {
    const GridLevel level = problem.levels[l];
    const Cell<Dims> cell(problem, level, point);
    if (!cell.inside) return;
    const float weight = cell.weight(corner);
    float* to = records.data +
                (records.first[l] + (cell.number(records.side[l]) * problem.features << problem.dims) + corner * Width);
#pragma unroll 1
    for (int feature = 0; feature < problem.features; feature += Width, to += Width << problem.dims) {
      auto shares = load_floats<Width>(grad, (point * problem.level_count + l) * problem.features + feature);
#pragma unroll
      for (int f = 0; f < Width; ++f) shares.at[f] *= weight;
      atomic_add(to, shares.at);
    }
  }
}

template <int Dims, int Width>
__global__ void __launch_bounds__(kGridThreads)
    hash_grid_fold_kernel(GridProblem problem, CellRecords records, float* sums) {
  const unsigned at = (blockIdx.x * blockDim.x + threadIdx.x) * Width;
  if (at >= records.first[records.levels]) return;
  int l = 0;
  while (at >= records.first[l + 1]) ++l;
  const unsigned within = (at - records.first[l]) / Width, chunk = within >> problem.dims;
  const unsigned chunks = problem.features / Width, corner = within & ((1 << problem.dims) - 1);
  const GridLevel level = problem.levels[l];
  const Cell<Dims> cell(problem, level, chunk / chunks, records.side[l]);
  atomic_add(sums + cell.row(corner) * problem.features + chunk % chunks * Width,
             load_pack<Width>(records.data + at).at);
}

}  // namespace tmops
