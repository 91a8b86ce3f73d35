__global__ void volatile_kernel(float* x) {
  __shared__ float room[64];
  volatile float* sums = room;
  sums[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  for (int offset = 32; offset > 0; offset /= 2) {
    if (threadIdx.x < offset) sums[threadIdx.x] += sums[threadIdx.x + offset];
  }
  if (threadIdx.x == 0) x[0] = sums[0];
}

void volatile_sum(float* x) { volatile_kernel<<<1, 64>>>(x); }
