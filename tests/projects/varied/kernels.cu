// Kernels that lean on each part of cicc that could depend on the arch.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#ifndef WITHOUT_TENSOR_CORES
#include <cuda_pipeline.h>
#include <mma.h>
#endif

#include <cassert>
#include <cstdio>

template <class T>
__global__ void maths(T* x, int* whole) {
  T a = x[threadIdx.x], b = x[threadIdx.x + 32];
  x[0] = sinh(a) + exp(b) + log1p(a) + pow(a, b) + sin(a) * cos(b) + atan2(a, b) + erf(a) + lgamma(b);
  x[1] = rsqrt(a) + cbrt(b) + a / b + sqrt(a) + fmod(a, b) + copysign(fmax(fabs(a), fabs(b)), a * b);
  x[2] = (a != a || b != b) ? a + b : (a < b ? a : b);
  whole[0] = whole[1] / whole[2] + __popc(whole[3]) + __dp4a(whole[4], whole[5], 0) + lrint(a);
}
template __global__ void maths(float*, int*);
template __global__ void maths(double*, int*);

__global__ void narrow(__half2* h, __nv_bfloat162* b, float* sum, double* wide) {
#if __CUDA_ARCH__ >= 800
  h[6] = __hmax2(h[3], h[7]);
  b[0] = __hfma2(b[1], b[2], __hmin2(b[3], __float2bfloat162_rn(*sum)));
  atomicAdd(b, b[5]);
  sum[1] = __reduce_add_sync(~0u, threadIdx.x);
#endif
  h[0] = __hfma2(h[1], h2exp(h[2]), __habs2(h[4]));
  atomicAdd(h, h[5]);
  atomicAdd(wide, __shfl_xor_sync(~0u, *sum, 1));
  assert(*sum >= 0);
  printf("%f\n", *sum);
}

#ifndef WITHOUT_TENSOR_CORES
__global__ void tensor_cores(const __half* in, float* out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half tile[256];
  __pipeline_memcpy_async(tile + 8 * threadIdx.x, in + 8 * threadIdx.x, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, tile, 16);
  load_matrix_sync(b, in, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_row_major);
}
#endif

// These archs hold different numbers of threads, so a limit on registers is where they would part first.
template <int Threads, int Blocks, int Values>
__global__ void __launch_bounds__(Threads, Blocks) crowded(const float* __restrict__ in, float* out, int n) {
  __shared__ float shared[Threads];
  float kept[Values] = {};
  for (int step = 0; step < n; ++step) {
    shared[threadIdx.x] = in[step * Threads + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Values; ++i) kept[i] += shared[(threadIdx.x * i + step) % Threads] * in[i * n + blockIdx.x];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < Values; ++i) out[(blockIdx.x * Values + i) * n + threadIdx.x] = kept[i];
}
template __global__ void crowded<1024, 1, 40>(const float*, float*, int);
template __global__ void crowded<256, 6, 24>(const float*, float*, int);
template __global__ void crowded<128, 2, 96>(const float*, float*, int);
template __global__ void crowded<64, 0, 48>(const float*, float*, int);
