extern __device__ float factor();

__global__ void scale_kernel(float* x) { x[threadIdx.x] *= factor(); }

void scale(float* x, int count) {
  int unused;
  scale_kernel<<<1, count>>>(x);
}
