// What a binding tells a launcher about where to run.
#pragma once

#include <cuda_runtime_api.h>

#include "types.h"

namespace tmops {

struct Gpu {
  cudaStream_t stream;
  int index;
  int multiprocessors;
};

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

inline Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tmops
