#include "launch.h"

#include "../common/line_launch.cuh"
#include "kernels.cuh"

namespace tmops {

namespace {

// Every thread of a row ends with four reductions. Once there are rows enough to fill the GPU, fewer threads are
// faster.
LaunchShape forward_shape(const Gpu& gpu, const Lines& lines) {
  return line_shape(gpu, lines, lines.count >= 16 * gpu.multiprocessors ? 128 : kMaxLineThreads);
}

}  // namespace

void cross_entropy(const Gpu& gpu, const LossProblem& problem, AnyArray loss) {
  const LaunchShape shape = forward_shape(gpu, problem.lines);
  const bool reduces = problem.reduction != Reduction::kNone;
  float* partials = gpu.scratch<float>(reduces ? 2 * shape.blocks : 0);
  with_line_layout(problem.logits.dtype, problem.lines, [&](auto element, auto rows) {
    using T = decltype(element);
    constexpr bool kRows = decltype(rows)::value;
    auto kernel = loss_kernel<ExponentialLoss, T, kRows>;
    if (problem.taylor_order) kernel = loss_kernel<TaylorLoss, T, kRows>;
    launch(gpu, kernel, shape, problem, loss, partials);
  });
  if (reduces) {
    launch(gpu, finish_loss_kernel, {1, 1024}, partials, shape.blocks, problem.reduction, loss, problem.counted);
  }
}

void cross_entropy_backward(const Gpu& gpu, const LossProblem& problem, AnyArray grad, void* grad_logits) {
  with_line_layout(problem.logits.dtype, problem.lines, [&](auto element, auto rows) {
    using T = decltype(element);
    constexpr bool kRows = decltype(rows)::value;
    auto kernel = loss_backward_kernel<ExponentialLoss, T, kRows>;
    if (problem.taylor_order) kernel = loss_backward_kernel<TaylorLoss, T, kRows>;
    launch(gpu, kernel, line_shape(gpu, problem.lines), problem, grad, static_cast<T*>(grad_logits));
  });
}

}  // namespace tmops
