#include <cuda.h>
#include <cufft.h>
#include <nvToolsExt.h>

__device__ double atomicAdd(double* address, double value) {
  auto* bits = reinterpret_cast<unsigned long long*>(address);
  unsigned long long seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(__longlong_as_double(expected) + value));
  } while (seen != expected);
  return __longlong_as_double(seen);
}

__global__ void add(double* x, int* count) {
  atomicAdd(x, threadIdx.x < FLT_MAX ? 0.5 : 0.0);
  if (count) atomicAdd(count, 1);
}

void add_doubles(double* x) {
  nvtxRangePushA("add");
  add<<<1, 64>>>(x, nullptr);
  cudaThreadSynchronize();
  nvtxRangePop();
}

void prefetch(void* data) { cudaMemPrefetchAsync(data, 4, cudaCpuDeviceId); }

bool is_unlicensed(cufftResult result) { return result == CUFFT_LICENSE_ERROR; }

int kilohertz() {
  cudaDeviceProp card = {};
  cudaGetDeviceProperties(&card, 0);
  return card.clockRate;
}

int driver() {
  int version = 0;
  cuDriverGetVersion(&version);
  return version;
}
