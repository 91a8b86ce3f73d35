#pragma once
#include <cuda_runtime_api.h>

#include <cstdint>

// Written so that a NaN stays one.
__host__ __device__ inline float shrunk(float x, float by) { return x > by ? x - by : x < -by ? x + by : x * 0; }

cudaError_t launch_shrink(const float* x, float* y, int64_t size, float by, cudaStream_t stream);
