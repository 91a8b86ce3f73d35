__global__ void sum(float* x) {
  x[threadIdx.x] += __shfl_down(x[threadIdx.x], 16);
}
