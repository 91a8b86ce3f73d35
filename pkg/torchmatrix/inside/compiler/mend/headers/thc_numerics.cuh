// THC's arithmetic for any scalar type, and its conversions.
#pragma once

#include <ATen/cuda/NumericLimits.cuh>
#include <cmath>

#include "thc.h"

template <typename T>
struct THCNumerics {
  // The lowest finite value, also for floating-point types.
  static __host__ __device__ T min() { return at::numeric_limits<T>::lowest(); }
  static __host__ __device__ T max() { return at::numeric_limits<T>::max(); }
  static __host__ __device__ T lower_bound() { return at::numeric_limits<T>::lower_bound(); }
  static __host__ __device__ T upper_bound() { return at::numeric_limits<T>::upper_bound(); }

  static __host__ __device__ bool lt(T a, T b) { return a < b; }
  static __host__ __device__ bool le(T a, T b) { return a <= b; }
  static __host__ __device__ bool gt(T a, T b) { return a > b; }
  static __host__ __device__ bool ge(T a, T b) { return a >= b; }
  static __host__ __device__ bool eq(T a, T b) { return a == b; }
  static __host__ __device__ bool ne(T a, T b) { return a != b; }
  static __host__ __device__ bool isnan(T a) { return a != a; }

  static __host__ __device__ T add(T a, T b) { return a + b; }
  static __host__ __device__ T sub(T a, T b) { return a - b; }
  static __host__ __device__ T mul(T a, T b) { return a * b; }
  static __host__ __device__ T div(T a, T b) { return a / b; }
  static __host__ __device__ T neg(T a) { return -a; }
  static __host__ __device__ T abs(T a) { return std::abs(a); }
  static __host__ __device__ T exp(T a) { return std::exp(a); }
  static __host__ __device__ T log(T a) { return std::log(a); }
  static __host__ __device__ T sqrt(T a) { return std::sqrt(a); }
  static __host__ __device__ T tanh(T a) { return std::tanh(a); }
  static __host__ __device__ T pow(T a, T b) { return std::pow(a, b); }
};

template <typename From, typename To>
struct ScalarConvert {
  static __host__ __device__ To to(From value) { return static_cast<To>(value); }
};

template <typename To, typename From>
__host__ __device__ To scalar_cast(From value) {
  return static_cast<To>(value);
}
