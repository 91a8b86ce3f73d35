#include <answer.h>

__global__ void tell(int* x) { x[0] = answer; }
