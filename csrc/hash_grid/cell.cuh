#pragma once

#include "../common/memory.cuh"
#include "problem.h"

namespace tmops {

constexpr int kGridThreads = 256;

// The cell around a point in one level. Axes beyond the problem's own, up to Dims, are inert.
template <int Dims>
class Cell {
 public:
  bool inside = true;

  TM_DEVICE Cell(const GridProblem& problem, const GridLevel& level, Index point)
      : level_(level), corners_(1 << problem.dims) {
#pragma unroll
    for (int d = 0; d < Dims; ++d) {
      const bool real = d < problem.dims;
      const float given = real && point < problem.count ? problem.points[point * problem.dims + d] : 0.f;
      inside &= point < problem.count && fabsf(given) <= problem.bound;  // false of NaN too
      const float place =
          real ? fmaf(level.scale, (given + problem.bound) * problem.inverse_extent, problem.shift) : 0.f;
      const float fraction = place - floorf(place);
      lower_[d] = __float2uint_rd(place);
      upper_share_[d] = problem.smooth ? fraction * fraction * (3.f - 2.f * fraction) : fraction;
      slope_[d] = problem.smooth ? 6.f * fraction * (1.f - fraction) : 1.f;
    }
  }

  // Cells are numbered x first, in a cube of `side`. A cell made from its number has rows but no weights.
  TM_DEVICE Cell(const GridProblem& problem, const GridLevel& level, unsigned number, unsigned side)
      : level_(level), corners_(1 << problem.dims) {
#pragma unroll
    for (int d = 0; d < Dims; ++d, number /= side) lower_[d] = number % side;
  }

  TM_DEVICE unsigned number(unsigned side) const {
    unsigned result = 0;
#pragma unroll
    for (int d = Dims - 1; d >= 0; --d) result = result * side + min(lower_[d], side - 1);
    return result;
  }

  // Calls `body` with the corners on one side in x, four at a time so that their requests overlap. Bit d of a corner
  // says which end of axis d it is at. In fewer than three dimensions some of the four do not exist.
  template <class Body>
  TM_DEVICE void each_four(int side, Body body) const {
#pragma unroll 1
    for (int first = 0; first < (Dims > 3 ? corners_ : 8); first += 8) body(first + side);
  }

  TM_DEVICE bool exists(int corner) const { return inside && corner < corners_; }

  // Always within the level, whatever the point was.
  TM_DEVICE Index row(int corner) const {
    unsigned sum = 0, mixed = 0;
#pragma unroll
    for (int d = 0; d < Dims; ++d) {
      const unsigned term = lower_[d] * level_.multipliers[d] + (corner >> d & 1 ? level_.multipliers[d] : 0);
      sum += term, mixed ^= term;
    }
    // Barrett's reduction: the quotient is at most one too small.
    const unsigned key = level_.hashed ? mixed : sum;
    const unsigned rest = key - __umulhi(key, level_.reciprocal) * level_.size;
    return level_.offset + min(rest, rest - level_.size);
  }

  // The corner's interpolation weight, or that weight's derivative along `axis` in units of cells.
  TM_DEVICE float weight(int corner, int axis = -1) const {
    float product = 1.f;
#pragma unroll
    for (int d = 0; d < Dims; ++d) {
      const bool upper = corner >> d & 1;
      product *= d == axis ? (upper ? slope_[d] : -slope_[d]) : upper ? upper_share_[d] : 1.f - upper_share_[d];
    }
    return product;
  }

  // Width features from `feature` on, for the four corners that begin with `first`.
  template <int Width>
  TM_DEVICE void read(const GridProblem& problem, int first, int feature, Pack<float, Width> (&values)[4]) const {
    Index at[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) at[i] = row(first | 2 * i) * problem.features + feature, values[i] = {};
    with_pointer(problem.table, [&](auto* table) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (exists(first | 2 * i)) values[i] = load_floats<Width>(table + at[i]);
      }
    });
  }

 private:
  const GridLevel& level_;
  int corners_;
  unsigned lower_[Dims];
  float upper_share_[Dims], slope_[Dims];
};

}  // namespace tmops
