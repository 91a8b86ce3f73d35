#include <THC.h>

__global__ void scale(const float* x, float* y, float factor, int n) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) y[i] = factor * x[i] * x[i];
}

extern "C" void launch(THCState* state, THCudaTensor* x, THCudaTensor* y, float factor) {
  int n = THCudaTensor_nElement(state, x);
  scale<<<THCCeilDiv(n, THREADS), THREADS, 0, THCState_getCurrentStream(state)>>>(
      THCudaTensor_data(state, x), THCudaTensor_data(state, y), factor, n);
  THCudaCheck(cudaGetLastError());
}
