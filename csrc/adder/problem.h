#pragma once

#include "../common/types.h"

namespace tmops {

// Elements in one image, in or out. Only the distance between images needs 64 bits.
constexpr int kMaxAdderImage = 0x7fffffff;

struct AdderProblem {
  Index batch;
  Planes in, out;
  int size, stride, padding;
  AnyArray input;  // the output and its gradient have its type
  AnyArray filters;
  AnyArray bias;  // may be null
};

}  // namespace tmops
