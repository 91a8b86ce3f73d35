// Which outputs of an affine map may have sampled an input pixel.
#pragma once

#include "geometry.cuh"

namespace tmops {

// Both ends are included. A search may give too much, never too little: each candidate is then tested exactly.
struct Span {
  int first, last;

  // A NaN bound leaves that side open.
  TM_DEVICE Span(float low, float high, int size)
      : first(ceilf(fminf(fmaxf(low, 0.f), size))), last(floorf(fmaxf(fminf(high, size - 1), -1.f))) {}

  TM_DEVICE int size() const { return max(last - first + 1, 0); }
  TM_DEVICE bool holds(int index) const { return first <= index && index <= last; }
};

class InverseSearch {
 public:
  static constexpr int kWindow = 3;

  TM_DEVICE InverseSearch(const SampleProblem& problem, const Affine& map)
      : map_(map), rows_(problem.rows), columns_(problem.columns) {
    slack_ = {kRounding * extent(map.x, problem.in.width), kRounding * extent(map.y, problem.in.height)};
    if (!(slack_.x + slack_.y <= kRounding * 3e38f)) rows_ = 0;  // a theta that is not finite samples nothing
    inverse_ = finite_reciprocal(map.x.per_column * map.y.per_row - map.x.per_row * map.y.per_column);
    row_radius_ = radius(map.x.per_column, map.y.per_column);
    column_radius_ = radius(map.x.per_row, map.y.per_row);
    per_x_ = finite_reciprocal(map.x.per_column), per_y_ = finite_reciprocal(map.y.per_column);
    reach_ = 1.f + kRounding * max(problem.in.width, problem.in.height);
  }

  // The output rows that come within one pixel of `pixel` on both axes.
  TM_DEVICE Span rows(Point pixel) const {
    return Span(row_at(pixel) - row_radius_, row_at(pixel) + row_radius_, rows_);
  }

  // And the columns that do so within one of those rows.
  TM_DEVICE Span columns(Point pixel, float row) const {
    const float by_x = (pixel.x - map_.x.at_row(row)) * per_x_, radius_x = reach_ * fabsf(per_x_);
    const float by_y = (pixel.y - map_.y.at_row(row)) * per_y_, radius_y = reach_ * fabsf(per_y_);
    const float slack = kRounding * columns_;
    return Span(fmaxf(by_x - radius_x, by_y - radius_y) - slack, fminf(by_x + radius_x, by_y + radius_y) + slack,
                columns_);
  }

  // About how many rows, and columns in a row, a pixel has to try.
  TM_DEVICE float row_count() const { return fminf(2.f * row_radius_ + 1.f, rows_); }
  TM_DEVICE float column_count() const { return fminf(2.f * fminf(fabsf(per_x_), fabsf(per_y_)) + 1.f, columns_); }

  // Whether a square of kWindow outputs holds all of any pixel's candidates, and is not mostly wasted.
  TM_DEVICE bool suits_window() const {
    return row_radius_ < 1.499f && column_radius_ < 1.499f && row_radius_ + column_radius_ > 1.f && rows_ >= kWindow &&
           columns_ >= kWindow;
  }

  // That square's first column and row, moved to lie within the output.
  TM_DEVICE Point window(Point pixel) const {
    const float column =
        inverse_ * (map_.y.per_row * (pixel.x - map_.x.constant) - map_.x.per_row * (pixel.y - map_.y.constant));
    return {ceilf(fminf(fmaxf(column - column_radius_, 0.f), columns_ - kWindow)),
            ceilf(fminf(fmaxf(row_at(pixel) - row_radius_, 0.f), rows_ - kWindow))};
  }

  // The input columns, and rows, that any output touches.
  TM_DEVICE Span touched_columns(int width) const { return touched(map_.x, slack_.x, width); }
  TM_DEVICE Span touched_rows(int height) const { return touched(map_.y, slack_.y, height); }

 private:
  static constexpr float kRounding = 1e-6f;  // a safe bound on the relative error of a few fp32 operations

  // If a map cannot be inverted, a span is then everything or far outside.
  static TM_DEVICE float finite_reciprocal(float x) { return fabsf(x) < 1e-20f ? 1e20f : fast_reciprocal(x); }

  TM_DEVICE float extent(const Linear& axis, int size) const {
    return fabsf(axis.per_column) * columns_ + fabsf(axis.per_row) * rows_ + fabsf(axis.constant) + size;
  }

  // The last term opens the span when the other two are zero.
  TM_DEVICE float radius(float x, float y) const {
    return fabsf(inverse_) * (fabsf(x) * (1.f + slack_.y) + fabsf(y) * (1.f + slack_.x) + 1e-10f);
  }

  TM_DEVICE float row_at(Point pixel) const {
    return inverse_ *
           (map_.x.per_column * (pixel.y - map_.y.constant) - map_.y.per_column * (pixel.x - map_.x.constant));
  }

  TM_DEVICE Span touched(const Linear& axis, float slack, int size) const {
    const float across = axis.per_column * (columns_ - 1), down = axis.per_row * (rows_ - 1);
    return Span(axis.constant + fminf(across, 0.f) + fminf(down, 0.f) - (1.f + slack),
                axis.constant + fmaxf(across, 0.f) + fmaxf(down, 0.f) + (1.f + slack), size);
  }

  Affine map_;
  int rows_, columns_;
  Point slack_;  // in pixels
  float inverse_, row_radius_, column_radius_, per_x_, per_y_, reach_;
};

}  // namespace tmops
