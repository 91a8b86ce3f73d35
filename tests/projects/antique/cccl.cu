#include <cub/iterator/transform_input_iterator.cuh>

#include "cub/warp/warp_reduce.cuh"

struct Square : thrust::unary_function<float, float> {
  __host__ __device__ float operator()(float x) const { return x * x; }
};

__global__ void largest_square(float* x) {
  using Reduce = cub::WarpReduce<float>;
  __shared__ Reduce::TempStorage room;
  cub::TransformInputIterator<float, Square, float*> squares(x, Square());
  const float top = Reduce(room).Reduce(squares[threadIdx.x], cub::Max());
  if (cub::LaneId() == 0) x[1] = thrust::count(thrust::seq, x, x + 32, -20.0f), x[0] = top;
}

// The first element becomes the largest square, and the second says how often -20 occurs.
void reduce(float* x) { largest_square<<<1, 32>>>(x); }
