// Both gradients of affine sampling, from the side of the input's pixels.
//
// An affine map can be inverted, so a pixel can find the outputs that sampled it and add them up in registers. Against
// a scatter that needs no atomics, no zeroing and no fp32 copy of a 16-bit gradient, and gives the same bits every run.
#pragma once

#include "corners.cuh"
#include "inverse_search.cuh"

namespace tmops {

TM_DEVICE bool samples_pixel(Point point, Point pixel) {
  return point.x >= pixel.x - 1.f && point.x < pixel.x + 1.f && point.y >= pixel.y - 1.f && point.y < pixel.y + 1.f;
}

// One image's planes, from a block's first channel on.
template <class T>
struct GatherPlanes {
  const T* input;  // null unless theta needs a gradient
  const T* grad;
  T* grad_input;
  int channels;
};

// One pixel's gradient in a few channels. Its share of theta's goes to `moments`.
template <class T, int Channels>
class PixelGather {
  struct Grad {
    T at[Channels];
  };

 public:
  float sums[Channels] = {};

  TM_DEVICE PixelGather(const SampleProblem& problem, const Affine& map, const GatherPlanes<T>& planes,
                        Moments& moments, int y, int x)
      : problem_(problem),
        map_(map),
        planes_(planes),
        moments_(moments),
        y_(y),
        x_(x),
        pixel_{static_cast<float>(x), static_cast<float>(y)} {}

  // With no loop, all of the window's loads are in flight together.
  TM_DEVICE void add_window(const InverseSearch& search) {
    read_input();
    const Point first = search.window(pixel_);
    const T* from = planes_.grad + (static_cast<int>(first.y) * problem_.columns + static_cast<int>(first.x));
    constexpr int kSide = InverseSearch::kWindow;
    Grad grads[kSide * kSide];
#pragma unroll
    for (int n = 0; n < kSide * kSide; ++n) grads[n] = read_grad(from + n / kSide * problem_.columns + n % kSide);
    Point in_row[kSide] = {}, in_column[kSide] = {};
#pragma unroll
    for (int n = 0; n < kSide * kSide; ++n) {
      const int i = n / kSide, j = n % kSide;
      const auto add_slope = [&](Point slope, float product) {
        in_row[i] = {fmaf(slope.x, product, in_row[i].x), fmaf(slope.y, product, in_row[i].y)};
        in_column[j] = {fmaf(slope.x, product, in_column[j].x), fmaf(slope.y, product, in_column[j].y)};
      };
      add(i ? first.y + i : first.y, j ? first.x + j : first.x, [&] { return grads[n]; }, add_slope);
    }
    const auto weighed = [](const Point* parts) -> Point {
      return {fmaf(2.f, parts[2].x, parts[1].x), fmaf(2.f, parts[2].y, parts[1].y)};
    };
    const Point total = {in_row[0].x + in_row[1].x + in_row[2].x, in_row[0].y + in_row[1].y + in_row[2].y};
    moments_.add(first.y, first.x, total, weighed(in_row), weighed(in_column));
  }

  // Every `down`-th candidate row from `row` on, and likewise the columns.
  TM_DEVICE void add_candidates(const InverseSearch& search, int row, int down, int column, int across) {
    const Span rows = search.rows(pixel_);
    if (rows.first + row <= rows.last) read_input();
#pragma unroll 1
    for (int i = rows.first + row; i <= rows.last; i += down) {
      const Span columns = search.columns(pixel_, i);
#pragma unroll 1
      for (int j = columns.first + column; j <= columns.last; j += across) {
        const auto add_slope = [&](Point slope, float product) {
          moments_.add(i, j, {slope.x * product, slope.y * product});
        };
        add(i, j, [&] { return read_grad(planes_.grad + (i * problem_.columns + j)); }, add_slope);
      }
    }
  }

  TM_DEVICE void write() const {
    T* to = planes_.grad_input + (y_ * problem_.in.width + x_);
#pragma unroll
    for (int c = 0; c < Channels; ++c, to += problem_.in.height * problem_.in.width) {
      if (c < planes_.channels) *to = narrow<T>(sums[c]);
    }
  }

 private:
  TM_DEVICE void read_input() {
    const T* from = planes_.input + within_plane(problem_.input_strides, y_, x_);
#pragma unroll
    for (int c = 0; c < Channels; ++c, from += problem_.input_strides.channel) {
      values_[c] = widen(planes_.input && c < planes_.channels ? *from : T{});
    }
  }

  TM_DEVICE Grad read_grad(const T* from) const {
    Grad grads;
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      grads.at[c] = *from;
      // Past the last channel, repeating it is cheaper than a test.
      from += c + 1 < planes_.channels ? problem_.rows * problem_.columns : 0;
    }
    return grads;
  }

  // If the candidate did sample this pixel, `read` gives its gradient. `add_slope` then takes the derivatives of its
  // weight, and the product of that gradient with the pixel.
  template <class Read, class AddSlope>
  TM_DEVICE void add(float row, float column, Read read, AddSlope add_slope) {
    const Point point = {map_.x.at(row, column), map_.y.at(row, column)};
    if (!samples_pixel(point, pixel_)) return;
    const float dx = point.x - pixel_.x, dy = point.y - pixel_.y;
    const float weight_x = 1.f - fabsf(dx), weight_y = 1.f - fabsf(dy);
    const Grad g = read();
    float product = 0.f;
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      sums[c] = fmaf(weight_x * weight_y, widen(g.at[c]), sums[c]);
      product = fmaf(values_[c], widen(g.at[c]), product);
    }
    add_slope({-copysignf(weight_y, dx), -copysignf(weight_x, dy)}, product);
  }

  const SampleProblem& problem_;
  const Affine& map_;
  const GatherPlanes<T>& planes_;
  Moments& moments_;
  int y_, x_;
  Point pixel_;
  float values_[Channels];
};

TM_DEVICE int power_of_two_below(float value) { return 1 << (31 - __clz(static_cast<int>(fmaxf(value, 1.f)))); }

// The threads that share one pixel: one, a part of a warp, or a block. Under a zoom a few pixels have all the work, and
// the host cannot know that without waiting for theta.
TM_DEVICE int team_size(const SampleProblem& problem, const InverseSearch& search, int touched) {
  const float threads = 2.f * max(problem.rows * problem.columns, problem.in.height * problem.in.width);
  const float wanted = fminf(search.row_count() * search.column_count() / 8.f, threads * fast_reciprocal(touched));
  return wanted >= kTileThreads ? kTileThreads : wanted >= 4.f ? min(power_of_two_below(wanted), kWarp) : 1;
}

struct PixelJob {
  int y, x;
  bool exists;
};

// The pixel under corner `index % 4` of output `index / 4`. It is that corner's job if no earlier output samples it.
TM_DEVICE PixelJob job_of_corner(const SampleProblem& problem, const Affine& map, const InverseSearch& search,
                                 int index) {
  const int row = index / 4 / problem.columns, column = index / 4 % problem.columns;
  const Corners corners(problem.in, map.at(row, column));
  const unsigned y = corners.top + index / 2 % 2, x = corners.left + index % 2;
  PixelJob job = {static_cast<int>(y), static_cast<int>(x),
                  row < problem.rows && y < problem.in.height && x < problem.in.width};
  const Point pixel = {static_cast<float>(job.x), static_cast<float>(job.y)};
#pragma unroll 1
  for (int i = search.rows(pixel).first; job.exists && i <= row; ++i) {
    const Span columns = search.columns(pixel, i);
#pragma unroll 1
    for (int j = columns.first; j <= (i < row ? columns.last : column - 1); ++j)
      job.exists &= !samples_pixel(map.at(i, j), pixel);
  }
  return job;
}

// `partials` takes theta's moments, and may be null. `cleared` says that `grad_input` holds zeros.
template <class T, int Channels>
__global__ void __launch_bounds__(kTileThreads, Channels > 4 ? 2 : 3)
    affine_gather_kernel(SampleProblem problem, Tiling tiling, const T* __restrict__ input, const T* __restrict__ grad,
                         T* __restrict__ grad_input, bool cleared, float* partials) {
  using Gather = PixelGather<T, Channels>;
  const Tile tile(tiling);
  const Affine map(problem, tile.image);
  const InverseSearch search(problem, map);
  const Index first_plane = static_cast<Index>(tile.image) * problem.in.channels + tile.first_channel;
  const GatherPlanes<T> planes = {
      partials ? input + offset_of(problem.input_strides, tile.image, tile.first_channel) : nullptr,
      grad + first_plane * (problem.rows * problem.columns),
      grad_input + first_plane * (problem.in.height * problem.in.width), problem.in.channels - tile.first_channel};
  Moments moments;

  if (Channels <= 4 && search.suits_window()) {
    tile.each_row(tiling, problem.in.height, problem.in.width, [&](int y) {
      Gather pixel(problem, map, planes, moments, y, tile.column);
      pixel.add_window(search);
      pixel.write();
    });
  } else {
    const Span xs = search.touched_columns(problem.in.width), ys = search.touched_rows(problem.in.height);
    // If outputs are few and lie apart, their corners are quicker to visit than the pixels between them.
    const bool by_corners = cleared && search.row_count() * search.column_count() <= 9.f;
    const int jobs = by_corners ? 4 * problem.rows * problem.columns : xs.size() * ys.size();
    const int team = by_corners ? 1 : team_size(problem, search, jobs);
    const bool deals = by_corners || team > 1;  // whether jobs are dealt out afresh among all of the image's blocks
    tile.each_row(tiling, deals && cleared ? 0 : problem.in.height, problem.in.width, [&](int y) {
      Gather pixel(problem, map, planes, moments, y, tile.column);
      const bool is_touched = xs.holds(tile.column) && ys.holds(y);
      if (is_touched ? deals : cleared) return;
      if (is_touched) pixel.add_candidates(search, 0, 1, 0, 1);
      pixel.write();
    });
    if (deals) {
      const int thread = thread_in_block(), member = thread % team, teams = kTileThreads / team;
      const int across = min(team, power_of_two_below(search.column_count()));
      const unsigned blocks = tiling.across * tiling.down;
#pragma unroll 1
      for (unsigned first = blockIdx.x % blocks * teams; first < jobs; first += blocks * teams) {
        const int at = first + thread / team;
        const PixelJob job = by_corners ? job_of_corner(problem, map, search, at)
                                        : PixelJob{ys.first + at / xs.size(), xs.first + at % xs.size(), at < jobs};
        Gather pixel(problem, map, planes, moments, job.y, job.x);
        if (job.exists) pixel.add_candidates(search, member / across, team / across, member % across, across);
#pragma unroll
        for (int c = 0; c < Channels; ++c) {
          pixel.sums[c] = team > kWarp ? block_reduce(pixel.sums[c], Sum()) : warp_reduce(pixel.sums[c], Sum(), team);
        }
        if (job.exists && member == 0) pixel.write();
      }
    }
  }
  if (partials) moments.write_block(partials);
}

}  // namespace tmops
