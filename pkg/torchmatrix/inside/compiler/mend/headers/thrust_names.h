// The functor bases and helpers that Thrust dropped in CCCL 3.
// A qualified name is only looked up through a using-directive if the namespace lacks it, so nothing here can collide.
#pragma once

#include <thrust/functional.h>

namespace old_thrust {

template <typename Argument, typename Result>
struct unary_function {
  using argument_type = Argument;
  using result_type = Result;
};

template <typename First, typename Second, typename Result>
struct binary_function {
  using first_argument_type = First;
  using second_argument_type = Second;
  using result_type = Result;
};

// It converts its argument to T, which cuda::std::identity does not.
template <typename T = void>
struct identity : unary_function<T, T> {
  __host__ __device__ T operator()(const T& value) const { return value; }
};

template <>
struct identity<void> {
  template <typename T>
  __host__ __device__ T operator()(const T& value) const {
    return value;
  }
};

}  // namespace old_thrust

THRUST_NAMESPACE_BEGIN
using namespace ::old_thrust;
THRUST_NAMESPACE_END
