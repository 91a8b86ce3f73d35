#include <c10/util/C++17.h>

__global__ void fill(float* x) { x[0] = 1; }

extern "C" int archs() { return __CUDA_ARCH_LIST__; }
