// Block shapes for kernels built on LineWalker.
#pragma once

#include <type_traits>

#include "launch.cuh"
#include "line_walker.cuh"

namespace tmops {

inline LaunchShape line_shape(const Gpu& gpu, const Lines& lines, int most_lanes = kMaxLineThreads) {
  if (lines.inner == 1) {
    // Short rows get a few lanes more than they need, so that a warp's loads still fall in few cache lines.
    const int fewest = power_of_two(lines.length / 4, 1, 4);
    const int lanes = power_of_two(ceil_div(lines.length, kRowDepth), fewest, most_lanes);
    const int rows = lanes > kWarp ? 1 : 256 / lanes;
    return {ceil_div(lines.count, rows), dim3(lanes, rows)};
  }
  // A column is split among threads only when there are too few columns to fill the GPU.
  const Index wanted = ceil_div(gpu.multiprocessors * 2048LL, std::max<Index>(lines.count, 1));
  const int lanes = power_of_two(std::min<Index>(wanted, lines.length / kColumnDepth), 1, 64);
  const int columns = std::max(256 / lanes, kMaxLineThreads / 64);
  return {ceil_div(lines.count, columns), dim3(columns, lanes)};
}

// Calls `body` with a value of the element type, and with whether the lines are rows as a compile-time constant.
template <class Body>
void with_line_layout(Dtype dtype, const Lines& lines, Body body) {
  with_dtype(dtype, [&](auto element) {
    if (lines.inner == 1) {
      body(element, std::true_type{});
    } else {
      body(element, std::false_type{});
    }
  });
}

}  // namespace tmops
