#include <algorithm>

#include "shrink.h"

__global__ void shrink_kernel(const float* x, float* y, int64_t size, float by) {
  int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size; i += stride) y[i] = shrunk(x[i], by);
}

cudaError_t launch_shrink(const float* x, float* y, int64_t size, float by, cudaStream_t stream) {
  int blocks = std::min<int64_t>(size / 256 + 1, 1 << 16);
  shrink_kernel<<<blocks, 256, 0, stream>>>(x, y, size, by);
  return cudaGetLastError();
}
