// What a binding tells a launcher about where to run.
#pragma once

#include <cuda_runtime_api.h>

#include "types.h"

namespace tmops {

class Gpu {
 public:
  cudaStream_t stream;
  int index;
  int multiprocessors;

  // Uninitialised memory for kernels on `stream`, which lasts until the operator returns.
  template <class T>
  T* scratch(Index count) const {
    return count ? static_cast<T*>(allocate(count * sizeof(T))) : nullptr;
  }

  template <class T>
  T* zeros(Index count) const {
    T* memory = scratch<T>(count);
    clear(memory, count * sizeof(T));
    return memory;
  }

  void clear(void* memory, Index bytes) const {
    if (bytes) cudaMemsetAsync(memory, 0, bytes, stream);
  }

 protected:
  ~Gpu() = default;
  virtual void* allocate(Index bytes) const = 0;
};

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

inline Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tmops
