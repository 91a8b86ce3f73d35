// Lets a project keep its own atomicAdd for doubles, which CUDA has defined too from sm_60.
// Every later atomicAdd gets another name, under which CUDA's other overloads are repeated.
#pragma once

#define OLD_CUDA_ATOMIC_ADD(T) \
  static __device__ inline T own_atomicAdd(T* address, T value) { return atomicAdd(address, value); }
OLD_CUDA_ATOMIC_ADD(int)
OLD_CUDA_ATOMIC_ADD(unsigned)
OLD_CUDA_ATOMIC_ADD(unsigned long long)
OLD_CUDA_ATOMIC_ADD(float)
#undef OLD_CUDA_ATOMIC_ADD

// torch's headers add doubles before the project has defined how. As a template, this gives way once it has.
template <typename = void>
static __device__ inline double own_atomicAdd(double* address, double value) {
  return atomicAdd(address, value);
}

#define atomicAdd own_atomicAdd
