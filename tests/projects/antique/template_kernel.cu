template <int Factor>
__global__ void times(float* x) {
  x[threadIdx.x] *= Factor;
}

template __global__ void times<2>(float*);
