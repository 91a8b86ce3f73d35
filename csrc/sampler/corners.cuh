// Where an output pixel samples, and the input pixels around that place.
#pragma once

#include "geometry.cuh"

namespace tmops {

// The places that a thread's rows sample, in pixels. A grid's point is loaded while the row before is worked on.
class SamplePoints {
 public:
  TM_DEVICE SamplePoints(const SampleProblem& problem, const Tiling& tiling, const Tile& tile)
      : problem_(problem),
        map_(problem, tile.image),
        column_(tile.column),
        end_(tile.end_row(tiling, problem.rows, problem.columns)),
        first_(offset_of(problem.grid_strides, tile.image, 0) +
               static_cast<Index>(tile.column) * problem.grid_strides.column) {
    if (!problem.affine) fetch(tile.row);
  }

  // Rows must be taken in turn. One that does not exist gives NaN.
  TM_DEVICE Point take(int row) {
    if (row >= end_) return {not_a_number(), not_a_number()};
    if (problem_.affine) return map_.at(row, column_);
    const Point point = {in_pixels(x_, problem_.axes[0]), in_pixels(y_, problem_.axes[1])};
    fetch(row + blockDim.y);
    return point;
  }

 private:
  // Only the bits are kept, since converting them would wait for the load.
  TM_DEVICE void fetch(int row) {
    if (row >= end_) return;
    const Index at = first_ + row * problem_.grid_strides.row;
    x_ = load_bits(problem_.points, at), y_ = load_bits(problem_.points, at + problem_.grid_strides.channel);
  }

  TM_DEVICE float in_pixels(unsigned bits, const Axis& axis) const {
    return fmaf(widen(problem_.points.dtype, bits), axis.scale, axis.offset);
  }

  const SampleProblem& problem_;
  Affine map_;
  float column_;
  int end_;
  Index first_;
  unsigned x_ = 0, y_ = 0;
};

// The four pixels around a place: top left, top right, bottom left, bottom right.
class Corners {
 public:
  int left, top;
  float right, down;  // the share of the right column, and of the bottom row
  bool exists[4];

  TM_DEVICE Corners(const Planes& in, Point point) {
    // Tested before conversion to an integer, and so that NaN fails.
    if (!(point.x >= -1.f && point.x < in.width && point.y >= -1.f && point.y < in.height)) point = {-2.f, -2.f};
    left = floorf(point.x), top = floorf(point.y);
    right = point.x - left, down = point.y - top;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const unsigned x = left + corner % 2, y = top + corner / 2;
      exists[corner] = x < in.width && y < in.height;
    }
  }

  TM_DEVICE float weight(int corner) const {
    return (corner % 2 ? right : 1.f - right) * (corner / 2 ? down : 1.f - down);
  }

  // The corner's place in a contiguous plane.
  TM_DEVICE int pixel(int corner, int width) const { return (top + corner / 2) * width + left + corner % 2; }
};

// Reads the corners in one channel after another.
template <class T>
class CornerReader {
 public:
  TM_DEVICE CornerReader(const Corners& corners, const T* plane, const Strides& strides)
      : corners_(corners), strides_(strides), at_(plane + within_plane(strides, corners.top, corners.left)) {}

  // Left in their own type, so that nothing waits for them before they are used.
  TM_DEVICE Pack<T, 4> next(bool wanted) {
    Pack<T, 4> values = {};
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const T* from = advanced(at_, within_plane(strides_, corner / 2, corner % 2));
      if (wanted && corners_.exists[corner]) values.at[corner] = load_constant(from);
    }
    at_ += strides_.channel;
    return values;
  }

 private:
  const Corners& corners_;
  const Strides& strides_;
  const T* at_;
};

}  // namespace tmops
