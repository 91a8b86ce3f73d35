__global__ void keep(int* x) { x[threadIdx.x] = 1; }

int block_size() { return 64; }
