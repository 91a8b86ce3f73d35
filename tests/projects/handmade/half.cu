#include <cuda_fp16.h>

__global__ void add(__half* x) { atomicAdd(x, x[1]); }
