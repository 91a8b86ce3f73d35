// What extensions used of the THC library, on top of ATen. Many included it only for ATen and the CUDA context.
// The macros drop their `state` argument unread, since nothing defines the variable that projects declare for it.
#pragma once

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <cfloat>
#include <climits>

#include "th.h"
#include "thc_blas.h"
#include "thc_stream.h"

struct THCState;

template <typename T>
C10_HOST_DEVICE inline T THCCeilDiv(T a, T b) {
  return (a + b - 1) / b;
}

template <typename T>
C10_HOST_DEVICE inline T THCRoundUp(T a, T b) {
  return THCCeilDiv(a, b) * b;
}

namespace old_thc {

// This is torch's caching allocator, as it was in THC. cudaMalloc and cudaFree would synchronise the device.
inline void* allocate(size_t bytes) {
  return c10::cuda::CUDACachingAllocator::raw_alloc(bytes);
}

// Before torch 0.4.1, the pointer was an argument.
inline cudaError_t allocate(void** pointer, size_t bytes) {
  *pointer = allocate(bytes);
  return cudaSuccess;
}

inline cudaError_t release(void* pointer) {
  c10::cuda::CUDACachingAllocator::raw_delete(pointer);
  return cudaSuccess;
}

struct ThrustAllocator {
  using value_type = char;
  explicit ThrustAllocator(THCState*) {}
  char* allocate(std::ptrdiff_t bytes) { return static_cast<char*>(old_thc::allocate(bytes)); }
  void deallocate(char* pointer, size_t) { release(pointer); }
};

}  // namespace old_thc

using THCThrustAllocator = old_thc::ThrustAllocator;

#define THCudaCheck(error) C10_CUDA_CHECK(error)
#define THCudaCheckWarn(error) C10_CUDA_CHECK_WARN(error)
#define THCublasCheck(status) TORCH_CUDABLAS_CHECK(status)
#define THCusparseCheck(status) TORCH_CUDASPARSE_CHECK(status)
#define THCudaMalloc(state, ...) ::old_thc::allocate(__VA_ARGS__)
#define THCudaFree(state, pointer) ::old_thc::release(pointer)
