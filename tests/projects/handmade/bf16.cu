#include <cuda_bf16.h>

__global__ void fuse(__nv_bfloat162* x) { x[0] = __hfma2(x[0], x[1], x[2]); }
