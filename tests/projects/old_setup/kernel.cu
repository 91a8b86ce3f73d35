__global__ void fill(int* out) { *out = 1; }
extern "C" void launch(int* out) { fill<<<1, 1>>>(out); }
