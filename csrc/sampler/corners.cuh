#pragma once

#include "geometry.cuh"

namespace tmops {

// The four pixels around the place that an output pixel samples: top left, top right, bottom left, bottom right.
class Corners {
 public:
  int left, top;
  float right, down;  // the share of the right column, and of the bottom row
  bool exists[4];

  // An output pixel beyond the edge has no corners.
  TM_DEVICE Corners(const SampleProblem& problem, const Affine& map, Index image, int row, int column) {
    const bool real = row < problem.rows && column < problem.columns;
    Point point = map.at(row, column);
    if (!problem.affine && real) {
      with_pointer(problem.points, [&](auto* grid) {
        grid += offset_of(problem.grid_strides, image, 0) + within_plane(problem.grid_strides, row, column);
        point = {fmaf(widen(grid[0]), problem.axes[0].scale, problem.axes[0].offset),
                 fmaf(widen(grid[problem.grid_strides.channel]), problem.axes[1].scale, problem.axes[1].offset)};
      });
    }
    // Tested before conversion to an integer, and so that NaN fails.
    if (!(real && point.x >= -1.f && point.x < problem.in.width && point.y >= -1.f && point.y < problem.in.height)) {
      point = {-2.f, -2.f};
    }
    left = floorf(point.x), top = floorf(point.y);
    right = point.x - left, down = point.y - top;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const unsigned x = left + corner % 2, y = top + corner / 2;
      exists[corner] = x < problem.in.width && y < problem.in.height;
    }
  }

  TM_DEVICE float weight(int corner) const {
    return (corner % 2 ? right : 1.f - right) * (corner / 2 ? down : 1.f - down);
  }

  // The corner's place in a contiguous plane.
  TM_DEVICE int pixel(int corner, int width) const { return (top + corner / 2) * width + left + corner % 2; }

  // Left in their own type, so that nothing waits for them before they are used.
  template <class T>
  TM_DEVICE Pack<T, 4> read(const T* plane, const Strides& strides, bool wanted) const {
    Pack<T, 4> values;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const int offset = within_plane(strides, top + corner / 2, left + corner % 2);
      values.at[corner] = wanted && exists[corner] ? plane[offset] : T{};
    }
    return values;
  }
};

}  // namespace tmops
