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

Index cross_entropy_workspace_floats(const Gpu& gpu, const LossProblem& problem) {
  return problem.reduction == Reduction::kNone ? 0 : 2 * forward_shape(gpu, problem.lines).blocks;
}

void cross_entropy(const Gpu& gpu, const LossProblem& problem, float* workspace, float* loss) {
  const LaunchShape shape = forward_shape(gpu, problem.lines);
  const bool reduces = problem.reduction != Reduction::kNone;
  with_line_layout(problem.logits.dtype, problem.lines, [&](auto element, auto rows) {
    using T = decltype(element);
    constexpr bool kRows = decltype(rows)::value;
    auto kernel = loss_kernel<ExponentialLoss, T, kRows>;
    if (problem.taylor_order) kernel = loss_kernel<TaylorLoss, T, kRows>;
    launch(gpu, kernel, shape, problem, reduces ? workspace : loss);
  });
  if (reduces) {
    launch(gpu, finish_loss_kernel, {1, 1024}, workspace, shape.blocks, problem.reduction, loss, problem.counted);
  }
}

void cross_entropy_backward(const Gpu& gpu, const LossProblem& problem, const float* grad, void* grad_logits) {
  with_line_layout(problem.logits.dtype, problem.lines, [&](auto element, auto rows) {
    using T = decltype(element);
    constexpr bool kRows = decltype(rows)::value;
    auto kernel = loss_backward_kernel<ExponentialLoss, T, kRows>;
    if (problem.taylor_order) kernel = loss_backward_kernel<TaylorLoss, T, kRows>;
    launch(gpu, kernel, line_shape(gpu, problem.lines), problem, grad, static_cast<T*>(grad_logits));
  });
}

}  // namespace tmops
