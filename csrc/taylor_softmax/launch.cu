#include "launch.h"

#include "../common/line_launch.cuh"
#include "kernels.cuh"

namespace tmops {
namespace {

template <class Kernel, class... Arguments>
void launch_on_lines(const Gpu& gpu, Kernel kernel, const Lines& lines, Arguments... arguments) {
  LaunchShape shape = line_shape(gpu, lines);
  Segments segments = {lines.length, nullptr, false};
  // A block waits for memory once in each turn. A second launch costs about as much as eight of them.
  const int turn = lines.inner == 1 ? shape.threads.x * kRowDepth : shape.threads.y * kColumnDepth;
  const Index turns = lines.length / turn;
  if (0 < shape.blocks && shape.blocks < gpu.multiprocessors && turns >= 8) {
    segments.length = turn * ceil_div(turns, 4 * gpu.multiprocessors / shape.blocks);
    shape.rows = ceil_div(lines.length, segments.length);
    segments.partials = gpu.scratch<float>(2 * lines.count * shape.rows);
    launch(gpu, kernel, shape, segments, lines, arguments...);
    segments.summed = true;
  }
  launch(gpu, kernel, shape, segments, lines, arguments...);
}

}  // namespace

void taylor_softmax(const Gpu& gpu, const Lines& lines, AnyArray input, int order, bool log, void* output) {
  with_line_layout(input.dtype, lines, [&](auto element, auto rows) {
    using T = decltype(element);
    launch_on_lines(gpu, taylor_softmax_kernel<T, decltype(rows)::value>, lines, static_cast<const T*>(input.data),
                    order, log, static_cast<T*>(output));
  });
}

void taylor_softmax_backward(const Gpu& gpu, const Lines& lines, AnyArray input, const void* grad, int order, bool log,
                             void* grad_input) {
  with_line_layout(input.dtype, lines, [&](auto element, auto rows) {
    using T = decltype(element);
    launch_on_lines(gpu, taylor_softmax_backward_kernel<T, decltype(rows)::value>, lines,
                    static_cast<const T*>(input.data), static_cast<const T*>(grad), order, log,
                    static_cast<T*>(grad_input));
  });
}

}  // namespace tmops
