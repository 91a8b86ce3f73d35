// The functors, iterators and helpers that CUB dropped in CCCL 3.
// A qualified name is only looked up through a using-directive if the namespace lacks it, so nothing here can collide.
#pragma once

#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/config.cuh>
#include <type_traits>

#ifndef CUB_MAX
#define CUB_MAX(a, b) ((b) > (a) ? (b) : (a))
#define CUB_MIN(a, b) ((b) < (a) ? (b) : (a))
#endif
#ifndef CUB_QUOTIENT_CEILING
#define CUB_QUOTIENT_CEILING(a, b) (((a) + (b) - 1) / (b))
#define CUB_ROUND_UP_NEAREST(a, b) (CUB_QUOTIENT_CEILING(a, b) * (b))
#endif
#ifndef CUB_PTX_WARP_THREADS
#define CUB_PTX_WARP_THREADS 32
#define CUB_PTX_LOG_WARP_THREADS 5
#endif

namespace old_cub {

#define OLD_CUB_FUNCTOR(Name, Result, expression)                         \
  struct Name {                                                           \
    template <typename A, typename B>                                     \
    __host__ __device__ Result operator()(const A& a, const B& b) const { \
      using Common [[maybe_unused]] = std::common_type_t<A, B>;           \
      return expression;                                                  \
    }                                                                     \
  }
OLD_CUB_FUNCTOR(Sum, auto, a + b);
OLD_CUB_FUNCTOR(Difference, auto, a - b);
OLD_CUB_FUNCTOR(Division, auto, a / b);
OLD_CUB_FUNCTOR(Max, auto, Common(b > a ? b : a));
OLD_CUB_FUNCTOR(Min, auto, Common(b < a ? b : a));
OLD_CUB_FUNCTOR(Equality, bool, a == b);
OLD_CUB_FUNCTOR(Inequality, bool, a != b);
#undef OLD_CUB_FUNCTOR

// The value type is the one that the caller names: it decides in what precision a reduction adds.
template <typename Value, typename Function, typename Iterator, typename Offset = ptrdiff_t>
using TransformInputIterator = thrust::transform_iterator<Function, Iterator, Value, Value>;
template <typename Value, typename Offset = ptrdiff_t>
using CountingInputIterator = thrust::counting_iterator<Value>;
template <typename Value, typename Offset = ptrdiff_t>
using ConstantInputIterator = thrust::constant_iterator<Value>;
template <typename Offset = ptrdiff_t>
using DiscardOutputIterator = thrust::discard_iterator<>;

template <int Value>
struct Int2Type {
  enum { VALUE = Value };
};

template <bool Condition, typename Then, typename Else>
struct If {
  using Type = std::conditional_t<Condition, Then, Else>;
};

template <typename A, typename B>
struct Equals {
  enum { VALUE = std::is_same<A, B>::value, NEGATE = !VALUE };
};

template <typename A, typename B>
__host__ __device__ constexpr A DivideAndRoundUp(A a, B b) {
  return static_cast<A>(a / b + (a % b != 0));
}

#define OLD_CUB_REGISTER(Name, name)                \
  __device__ inline unsigned Name() {               \
    unsigned value;                                 \
    asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); \
    return value;                                   \
  }
OLD_CUB_REGISTER(LaneId, "laneid")
OLD_CUB_REGISTER(WarpId, "warpid")
OLD_CUB_REGISTER(LaneMaskLt, "lanemask_lt")
OLD_CUB_REGISTER(LaneMaskLe, "lanemask_le")
OLD_CUB_REGISTER(LaneMaskGt, "lanemask_gt")
OLD_CUB_REGISTER(LaneMaskGe, "lanemask_ge")
#undef OLD_CUB_REGISTER

__device__ inline void CTA_SYNC() { __syncthreads(); }
__device__ inline void WARP_SYNC(unsigned mask) { __syncwarp(mask); }
__device__ inline int WARP_ANY(int predicate, unsigned mask) { return __any_sync(mask, predicate); }
__device__ inline int WARP_ALL(int predicate, unsigned mask) { return __all_sync(mask, predicate); }
__device__ inline int WARP_BALLOT(int predicate, unsigned mask) { return __ballot_sync(mask, predicate); }

}  // namespace old_cub

CUB_NAMESPACE_BEGIN
using namespace ::old_cub;
CUB_NAMESPACE_END
