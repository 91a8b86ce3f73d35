// Host-side pieces that every launcher needs. Errors are left for the binding's cudaGetLastError.
#pragma once

#include <algorithm>
#include <cstdint>

#include "gpu.h"
#include "reduce.cuh"

namespace tmops {

constexpr int kDefaultSharedBytes = 48 * 1024;

struct LaunchShape {
  Index blocks;
  dim3 threads;
  int shared_bytes = 0;
  unsigned rows = 1;  // of blocks, along blockIdx.y
};

template <class... Parameters, class... Arguments>
void launch(const Gpu& gpu, void (*kernel)(Parameters...), const LaunchShape& shape, Arguments... arguments) {
  if (shape.blocks == 0) return;
  // Too many blocks must fail as an invalid configuration, not wrap around to a valid one.
  const auto blocks = static_cast<unsigned>(std::min<Index>(shape.blocks, UINT32_MAX));
  kernel<<<dim3(blocks, shape.rows), shape.threads, shape.shared_bytes, gpu.stream>>>(arguments...);
}

// The architecture that the code this GPU runs was compiled for, as 86 for sm_86. Under PTX it is older than the GPU.
// Every kernel gives the same answer, and asking costs as much as a launch, so a thread remembers it.
template <class... Parameters>
int compiled_architecture(const Gpu& gpu, void (*kernel)(Parameters...)) {
  static thread_local int asked_of = -1, architecture = 0;
  if (asked_of == gpu.index) return architecture;
  cudaFuncAttributes attributes = {};
  asked_of = cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess ? gpu.index : -1;
  return architecture = attributes.ptxVersion;
}

// Calls `body` with a value of the element type that `dtype` names.
template <class Body>
void with_dtype(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::kFloat: return body(float{});
    case Dtype::kHalf: return body(Half{});
    case Dtype::kBFloat16: return body(BFloat16{});
  }
}

inline int size_of(Dtype dtype) { return dtype == Dtype::kFloat ? 4 : 2; }

inline bool is_aligned(const void* pointer, int bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

// The smallest power of two that is at least `value`, within [low, high].
inline int power_of_two(Index value, int low, int high) {
  int power = low;
  while (power < value && power < high) power *= 2;
  return power;
}

// For kernels built on sum_slabs: a column of threads for each of `count` sums, with a few slabs for each thread.
inline LaunchShape slab_shape(Index count, Index slabs) {
  const int lanes = power_of_two(slabs / 8, 1, kMostSlabLanes), columns = std::max(256 / lanes, kWarp);
  return {ceil_div(count, columns), dim3(columns, lanes)};
}

}  // namespace tmops
