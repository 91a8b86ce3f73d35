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

}  // namespace tmops
