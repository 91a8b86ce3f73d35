__global__ void core(int* x) { x[0] = 0; }
