#include "launch.h"

#include "../common/line_launch.cuh"
#include "kernels.cuh"

namespace tmops {

void taylor_softmax(const Gpu& gpu, const Lines& lines, AnyArray input, int order, bool log, void* output) {
  with_line_layout(input.dtype, lines, [&](auto element, auto rows) {
    using T = decltype(element);
    launch(gpu, taylor_softmax_kernel<T, decltype(rows)::value>, line_shape(gpu, lines), lines,
           static_cast<const T*>(input.data), order, log, static_cast<T*>(output));
  });
}

void taylor_softmax_backward(const Gpu& gpu, const Lines& lines, AnyArray input, const void* grad, int order, bool log,
                             void* grad_input) {
  with_line_layout(input.dtype, lines, [&](auto element, auto rows) {
    using T = decltype(element);
    launch(gpu, taylor_softmax_backward_kernel<T, decltype(rows)::value>, line_shape(gpu, lines), lines,
           static_cast<const T*>(input.data), static_cast<const T*>(grad), order, log, static_cast<T*>(grad_input));
  });
}

}  // namespace tmops
