// Cross entropy in one read of the logits forward, and one read and one write backward.
#pragma once

#include "../common/line_walker.cuh"
#include "../taylor_softmax/series.cuh"
#include "problem.h"

namespace tmops {

// A label that is neither a class nor ignored turns its loss and gradient into NaN. Raising would need the host to
// wait, and a device assertion would end the process.
struct Label {
  int index;
  bool ignored, valid;

  template <class Walker>
  TM_DEVICE Label(const LossProblem& problem, Walker& walker) {
    const Index label = walker.exists() ? problem.labels[walker.line()] : problem.ignore_index;
    ignored = label == problem.ignore_index;
    valid = !ignored && 0 <= label && label < problem.lines.length;
    index = static_cast<int>(label);
    if (ignored) walker.skip_reading();
  }

  template <class Walker>
  TM_DEVICE float logit(const Walker& walker) const {
    return valid ? walker.element(index) : not_a_number();
  }
};

using Normaliser = Pack<float, 2>;

// The normaliser is (max z, log sum e^(z - max)). Added into one number, large logits would swallow the second.
struct ExponentialLoss {
  template <class Walker>
  static TM_DEVICE float loss(const LossProblem& problem, Walker& walker, const Label& label, Normaliser& normaliser) {
    const float per_class = fast_reciprocal(problem.lines.length);
    float peak = -3.402823466e38f, total = 0.f, mean = 0.f;
    walker.scan([&](int, float z, float) {
      // One exponential serves both cases: a new peak shrinks the total, anything else adds to it.
      const float ratio = fast_exp(-fabsf(z - peak));
      total = z > peak ? fmaf(total, ratio, 1.f) : total + ratio;
      peak = fmaxf(peak, z);
      mean = fmaf(z, per_class, mean);
    });
    const float top = walker.combine(peak, Max());
    const float log_total = logf(walker.combine(total * fast_exp(peak - top), Sum()));
    normaliser = {{top, log_total}};
    const float loss = problem.confidence * (top - label.logit(walker) + log_total);
    if (problem.smoothing == 0.f) return loss;  // a logit of -inf must not give 0 * inf
    return loss + problem.smoothing * (top - walker.combine(mean, Sum()) + log_total);
  }

  template <class Walker, class T>
  static TM_DEVICE void gradient(const LossProblem& problem, Walker& walker, const Label& label, Normaliser normaliser,
                                 float scale, T* output) {
    const float mass = scale * (problem.confidence + problem.smoothing);
    const float on_others = scale * problem.smoothing * fast_reciprocal(problem.lines.length);
    const float on_label = on_others + scale * problem.confidence;
    walker.write(output, [&](int index, float z, float) {
      const float probability = fast_exp(z - normaliser.at[0] - normaliser.at[1]);
      return label.ignored ? 0.f : fmaf(mass, probability, index == label.index ? -on_label : -on_others);
    });
  }
};

// The normaliser is (1 / sum f(z), 1 / f(z at the label)).
struct TaylorLoss {
  template <class Walker>
  static TM_DEVICE float loss(const LossProblem& problem, Walker& walker, const Label& label, Normaliser& normaliser) {
    float total = 0.f;
    walker.scan([&](int, float z, float) { total += Series(z, problem.taylor_order).value; });
    total = walker.combine(total, Sum());
    normaliser = {{fast_reciprocal(total), fast_reciprocal(Series(label.logit(walker), problem.taylor_order).value)}};
    return logf(total * normaliser.at[1]);
  }

  template <class Walker, class T>
  static TM_DEVICE void gradient(const LossProblem& problem, Walker& walker, const Label& label, Normaliser normaliser,
                                 float scale, T* output) {
    const float on_others = scale * normaliser.at[0];
    const float on_label = scale * (normaliser.at[0] - normaliser.at[1]);
    walker.write(output, [&](int index, float z, float) {
      const float slope = Series(z, problem.taylor_order).slope;
      return label.ignored ? 0.f : slope * (index == label.index ? on_label : on_others);
    });
  }
};

// `output` takes each line's loss. With a reduction, `partials` takes each block's (loss, lines counted).
template <class Loss, class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads) loss_kernel(LossProblem problem, AnyArray output, float* partials) {
  LineWalker<T, Rows> walker(problem.lines, blockIdx.x, problem.lines.length,
                             static_cast<const T*>(problem.logits.data));
  const Label label(problem, walker);
  Normaliser normaliser;
  float loss = Loss::loss(problem, walker, label, normaliser);
  const bool counts = walker.leads() && !label.ignored;
  if (!counts) loss = 0.f;
  if (walker.leads()) store_pack(problem.normalisers + 2 * walker.line(), normaliser);
  if (problem.reduction == Reduction::kNone) {
    if (walker.leads()) store(output, walker.line(), loss);
    return;
  }
  const Pack<float, 2> partial = {{block_reduce(loss, Sum()), static_cast<float>(__syncthreads_count(counts))}};
  if (threadIdx.x == 0 && threadIdx.y == 0) store_pack(partials + 2 * static_cast<Index>(blockIdx.x), partial);
}

// One block adds the partial results in a fixed order, so the loss is the same on every run.
__global__ void __launch_bounds__(1024)
    finish_loss_kernel(const float* partials, Index count, Reduction reduction, AnyArray loss, float* counted) {
  double total = 0, lines = 0;
#pragma unroll 4
  for (Index i = threadIdx.x; i < count; i += blockDim.x) {
    const Pack<float, 2> partial = load_pack<2>(partials + 2 * i);
    total += partial.at[0];
    lines += partial.at[1];
  }
  const float all_total = block_reduce(total, Sum()), all_lines = block_reduce(lines, Sum());
  if (threadIdx.x != 0) return;
  store(loss, 0, reduction == Reduction::kMean ? all_total / all_lines : all_total);
  *counted = all_lines;
}

template <class Loss, class T, bool Rows>
__global__ void __launch_bounds__(kMaxLineThreads)
    loss_backward_kernel(LossProblem problem, AnyArray grad, T* __restrict__ grad_logits) {
  // Last lines first: the forward has only just read them, so they are still in L2.
  LineWalker<T, Rows> walker(problem.lines, gridDim.x - 1 - blockIdx.x, problem.lines.length,
                             static_cast<const T*>(problem.logits.data));
  if (!walker.exists()) return;
  if (!Rows) walker.hold_last();  // columns read whatever their label, so they need not wait for it
  const Label label(problem, walker);
  if (Rows) walker.hold_last();
  float scale = load(grad, problem.reduction == Reduction::kNone ? walker.line() : 0);
  if (problem.reduction == Reduction::kMean) scale *= fast_reciprocal(*problem.counted);
  Loss::gradient(problem, walker, label, load_pack<2>(problem.normalisers + 2 * walker.line()),
                 label.valid ? scale : not_a_number(), grad_logits);
}

}  // namespace tmops
