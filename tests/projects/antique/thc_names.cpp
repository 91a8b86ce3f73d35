#include <ATen/cuda/CUDAContext.h>

int blocks(int count) { return THCCeilDiv(count, 32); }
