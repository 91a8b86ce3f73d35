// The threads part for a while, and the shuffles count on their being together again.
__global__ void shuffle_kernel(float* x) {
  float value = x[threadIdx.x];
  for (int step = 0; step < threadIdx.x * 50; ++step) value += x[32];
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down(value, offset);
  const int positive = __popc(__ballot(x[threadIdx.x] > 0));
  if (threadIdx.x == 0) x[0] = value, x[1] = positive;
}

void shuffle_sum(float* x) { shuffle_kernel<<<1, 32>>>(x); }
