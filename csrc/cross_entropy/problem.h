#pragma once

#include "../common/types.h"

namespace tmops {

enum class Reduction { kNone, kMean, kSum };

struct LossProblem {
  Lines lines;
  AnyArray logits;
  const Index* labels;
  Index ignore_index;
  Reduction reduction;
  int taylor_order;  // 0 for the true exponential
  // The target is `confidence` on the label plus `smoothing` spread evenly over all classes.
  float confidence, smoothing;
  // Written by the forward for the backward: two numbers that normalise each line, and how many lines count.
  float* normalisers;
  float* counted;
};

}  // namespace tmops
