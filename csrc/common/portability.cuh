// Every instruction that some supported architecture lacks, and all inline PTX.
//
// Choices follow __CUDA_ARCH__, the architecture compiled for, so old paths stay right when a newer GPU runs their PTX.
#pragma once

#include "types.h"

#define TM_DEVICE __device__ __forceinline__

#ifdef __CUDA_ARCH__
#define TM_ARCH __CUDA_ARCH__
#else
#define TM_ARCH 0
#endif

namespace tmops {

TM_DEVICE float widen(float value) { return value; }

TM_DEVICE float widen(Half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

TM_DEVICE float widen(BFloat16 value) { return __uint_as_float(static_cast<unsigned>(value.bits) << 16); }

template <class T>
TM_DEVICE T narrow(float value);

template <>
TM_DEVICE float narrow<float>(float value) {
  return value;
}

template <>
TM_DEVICE Half narrow<Half>(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

template <>
TM_DEVICE BFloat16 narrow<BFloat16>(float value) {
  BFloat16 result;
#if TM_ARCH >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
#else
  const unsigned bits = __float_as_uint(value);
  result.bits = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  return result;
}

// e^x in two instructions. Results below 2^-126 become zero.
TM_DEVICE float fast_exp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.4426950408889634f));
  return result;
}

// 1/x to one unit in the last place, without the slow path that a division compiles to.
TM_DEVICE float fast_reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// `pointer + count` in one instruction. Left alone, the compiler regroups such sums into 64-bit multiplications.
template <class T>
TM_DEVICE const T* advanced(const T* pointer, int count) {
  const T* result;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(result) : "r"(count), "n"(static_cast<int>(sizeof(T))), "l"(pointer));
  return result;
}

// Adds to neighbours in global memory, aligned to their total size. sm_90 does a pair in one request.
TM_DEVICE void atomic_add(float* to, const float (&values)[1]) { atomicAdd(to, values[0]); }

TM_DEVICE void atomic_add(float* to, const float (&values)[2]) {
#if TM_ARCH >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  asm volatile("{ .reg .u64 p; cvta.to.global.u64 p, %0; red.global.add.v2.f32 [p], {%1, %2}; }" ::"l"(to),
               "f"(values[0]), "f"(values[1]));
#else
  atomicAdd(to, values[0]);
  atomicAdd(to + 1, values[1]);
#endif
}

TM_DEVICE char* dynamic_shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

#if TM_ARCH >= 750
TM_DEVICE unsigned shared_address(const void* pointer) {
#if __CUDACC_VER_MAJOR__ >= 11
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
#else
  unsigned address;
  asm("{ .reg .u64 p; cvta.to.shared.u64 p, %1; cvt.u32.u64 %0, p; }" : "=r"(address) : "l"(pointer));
  return address;
#endif
}
#endif

// Copies 16 bytes from global to shared memory; from sm_80 in the background, until finish_copies.
TM_DEVICE void start_copy(void* shared, const void* global) {
#if TM_ARCH >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global) : "memory");
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

TM_DEVICE void finish_copies() {
#if TM_ARCH >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Ends a group of copies, so that the next call can leave it in flight.
TM_DEVICE void group_copies() {
#if TM_ARCH >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

TM_DEVICE void finish_copies_but_last_group() {
#if TM_ARCH >= 800
  asm volatile("cp.async.wait_group 1;" ::: "memory");
#endif
}

// max(x, 0) that keeps NaN, so that an overflow still shows in the loss.
TM_DEVICE float rectified(float x) { return x < 0.f ? 0.f : x; }

// Two 16-bit values in one register, `low` at the lower address.
template <class T, bool Rectify>
TM_DEVICE unsigned narrow_pair(float low, float high) {
  if (Rectify) low = rectified(low), high = rectified(high);
  return narrow<T>(low).bits | static_cast<unsigned>(narrow<T>(high).bits) << 16;
}

#if TM_ARCH >= 800
#define TM_NARROW_PAIR(T, Rectify, instruction)                         \
  template <>                                                           \
  TM_DEVICE unsigned narrow_pair<T, Rectify>(float low, float high) {   \
    unsigned pair;                                                      \
    asm(instruction " %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low)); \
    return pair;                                                        \
  }
TM_NARROW_PAIR(Half, false, "cvt.rn.f16x2.f32")
TM_NARROW_PAIR(Half, true, "cvt.rn.relu.f16x2.f32")
TM_NARROW_PAIR(BFloat16, false, "cvt.rn.bf16x2.f32")
TM_NARROW_PAIR(BFloat16, true, "cvt.rn.relu.bf16x2.f32")
#undef TM_NARROW_PAIR
#endif

// Tensor cores. Operands are spread over the lanes of a warp as the PTX manual lays out under each instruction's name.
#if TM_ARCH >= 700
// All ones in each half of the result where that half of `pair` is not zero. The test is the same for fp16 and bf16.
TM_DEVICE unsigned nonzero_mask(unsigned pair) {
  unsigned mask;
  asm("set.neu.u32.f16x2 %0, %1, %2;" : "=r"(mask) : "r"(pair), "r"(0));
  return mask;
}
#endif

#if TM_ARCH >= 700 && TM_ARCH < 750
#define TM_MMA_M8N8K4(layouts)                                                                                  \
  asm volatile("mma.sync.aligned.m8n8k4." layouts                                                               \
               ".f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, "                                          \
               "{%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7};"                                                          \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7]) \
               : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]))
template <bool Transposed>
TM_DEVICE void mma_m8n8k4(float* c, const unsigned* a, const unsigned* b) {
  if (Transposed) {
    TM_MMA_M8N8K4("col.row");
  } else {
    TM_MMA_M8N8K4("row.col");
  }
}
#undef TM_MMA_M8N8K4
#endif

#if TM_ARCH >= 750
#define TM_MMA_M16N8K16(type)                                         \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type \
               ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "                  \
               "{%8,%9}, {%0,%1,%2,%3};"                              \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
TM_DEVICE void mma_m16n8k16(Half, float* c, const unsigned* a, const unsigned* b) {
#if TM_ARCH >= 800
  TM_MMA_M16N8K16("f16");
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
  }
#endif
}

#if TM_ARCH >= 800
TM_DEVICE void mma_m16n8k16(BFloat16, float* c, const unsigned* a, const unsigned* b) { TM_MMA_M16N8K16("bf16"); }
#endif
#undef TM_MMA_M16N8K16

// Four 8 by 8 matrices from shared memory. Lane i names row i % 8 of matrix i / 8.
#define TM_LDMATRIX(option)                                                              \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
               : "r"(shared_address(row))                                                \
               : "memory")
template <bool Transposed>
TM_DEVICE void load_matrices(unsigned* to, const void* row) {
  if (Transposed) {
    TM_LDMATRIX(".trans");
  } else {
    TM_LDMATRIX("");
  }
}
#undef TM_LDMATRIX
#endif

#if TM_ARCH >= 900
// The reverse.
TM_DEVICE void store_matrices(void* row, const unsigned* from) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(shared_address(row)), "r"(from[0]),
               "r"(from[1]), "r"(from[2]), "r"(from[3])
               : "memory");
}
#endif

}  // namespace tmops
