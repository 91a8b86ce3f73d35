__global__ void first(float* x) { x[0] = 1; }
