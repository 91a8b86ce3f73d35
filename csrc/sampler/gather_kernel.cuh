// Both gradients of affine sampling, with a thread for each input pixel.
//
// An affine map can be inverted, so a pixel can find the outputs that sampled it and add them up in registers. Against
// a scatter that needs no atomics, no zeroing and no fp32 copy of a 16-bit gradient, and gives the same bits every run.
#pragma once

#include "geometry.cuh"

namespace tmops {

// Both ends are included. A search may give too much, never too little: each candidate is then tested exactly.
struct Span {
  int first, last;

  // A NaN bound, from a map that cannot be inverted, leaves that side open.
  TM_DEVICE Span(float low, float high, int size)
      : first(ceilf(fminf(fmaxf(low, 0.f), size))), last(floorf(fmaxf(fminf(high, size - 1), -1.f))) {}
};

class InverseSearch {
 public:
  TM_DEVICE InverseSearch(const SampleProblem& problem, const Affine& map)
      : map_(map), rows_(problem.rows), columns_(problem.columns) {
    const float extent_x = extent(map.x, problem.in.width), extent_y = extent(map.y, problem.in.height);
    inverse_ = fast_reciprocal(map.x.per_column * map.y.per_row - map.x.per_row * map.y.per_column);
    row_radius_ = fabsf(inverse_) * (fabsf(map.x.per_column) * (1.f + kRounding * extent_y) +
                                     fabsf(map.y.per_column) * (1.f + kRounding * extent_x));
    if (!(extent_x + extent_y <= 3e38f)) rows_ = 0;  // a theta that is not finite samples nothing
    per_x_ = columns_per_pixel(map.x), per_y_ = columns_per_pixel(map.y);
    reach_ = 1.f + kRounding * max(problem.in.width, problem.in.height);
  }

  // The output rows that come within one pixel of `pixel` on both axes.
  TM_DEVICE Span rows(Point pixel) const {
    const float centre =
        inverse_ * (map_.x.per_column * (pixel.y - map_.y.constant) - map_.y.per_column * (pixel.x - map_.x.constant));
    return Span(centre - row_radius_, centre + row_radius_, rows_);
  }

  // And the columns that do so within one of those rows.
  TM_DEVICE Span columns(Point pixel, float row) const {
    const float by_x = (pixel.x - map_.x.at_row(row)) * per_x_, radius_x = reach_ * fabsf(per_x_);
    const float by_y = (pixel.y - map_.y.at_row(row)) * per_y_, radius_y = reach_ * fabsf(per_y_);
    const float slack = kRounding * columns_;
    return Span(fmaxf(by_x - radius_x, by_y - radius_y) - slack, fminf(by_x + radius_x, by_y + radius_y) + slack,
                columns_);
  }

 private:
  static constexpr float kRounding = 1e-6f;  // a safe bound on the relative error of a few fp32 operations

  TM_DEVICE float extent(const Linear& axis, int size) const {
    return fabsf(axis.per_column) * columns_ + fabsf(axis.per_row) * rows_ + fabsf(axis.constant) + size;
  }

  // Finite even if the coordinate is the same all along a row: the span is then the whole row, or far outside it.
  static TM_DEVICE float columns_per_pixel(const Linear& axis) {
    return fabsf(axis.per_column) < 1e-20f ? 1e20f : fast_reciprocal(axis.per_column);
  }

  Affine map_;
  int rows_, columns_;
  float inverse_, row_radius_, per_x_, per_y_, reach_;
};

// `partials` takes theta's moments, and may be null.
template <class T, int Channels>
__global__ void __launch_bounds__(kTileThreads)
    affine_gather_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input, const T* __restrict__ grad,
                         T* __restrict__ grad_input, float* partials) {
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const InverseSearch search(problem, map);
  const int in_plane = problem.in.height * problem.in.width, out_plane = problem.rows * problem.columns;
  const Index first_plane = static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel;
  const int channels = problem.in.channels - tile.first_channel;
  grad += first_plane * out_plane;
  Moments moments;
  tile.each_row(tiling, problem.in.height, problem.in.width, [&](int y) {
    const Point pixel = {static_cast<float>(tile.column), static_cast<float>(y)};
    const Index offset = first_plane * in_plane + (y * problem.in.width + tile.column);
    float values[Channels], sums[Channels] = {};
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      values[c] = widen(partials && c < channels ? input[offset + static_cast<Index>(c) * in_plane] : T{});
    }
    const Span rows = search.rows(pixel);
#pragma unroll 1
    for (int row = rows.first; row <= rows.last; ++row) {
      const Span columns = search.columns(pixel, row);
#pragma unroll 1
      for (int column = columns.first; column <= columns.last; ++column) {
        const Point point = map.at(row, column);
        if (!(point.x >= pixel.x - 1.f && point.x < pixel.x + 1.f && point.y >= pixel.y - 1.f &&
              point.y < pixel.y + 1.f)) {
          continue;
        }
        const float weight_x = 1.f - fabsf(point.x - pixel.x), weight_y = 1.f - fabsf(point.y - pixel.y);
        const T* from = grad + (row * problem.columns + column);
        float product = 0.f;
#pragma unroll
        for (int c = 0; c < Channels; ++c) {
          const float g = widen(*from);
          from += c + 1 < channels ? out_plane : 0;  // past the last channel, repeating it is cheaper than a test
          sums[c] = fmaf(weight_x * weight_y, g, sums[c]);
          product = fmaf(values[c], g, product);
        }
        moments.add(row, column,
                    {(point.x < pixel.x ? weight_y : -weight_y) * product,
                     (point.y < pixel.y ? weight_x : -weight_x) * product});
      }
    }
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      if (c < channels) grad_input[offset + static_cast<Index>(c) * in_plane] = narrow<T>(sums[c]);
    }
  });
  if (partials) moments.write_block(partials);
}

}  // namespace tmops
