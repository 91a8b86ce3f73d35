#include "fill.h"

__global__ void fill_kernel(float* x) { x[threadIdx.x] = 1; }

void fill(float* x) { fill_kernel<<<1, 32>>>(x); }
