__global__ void second(float* x) { x[0] = 2; }
