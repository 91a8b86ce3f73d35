template <int Factor>
__global__ void times(float* x);

void twice(float* x, int count) { times<2><<<1, count>>>(x); }
