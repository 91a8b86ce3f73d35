// Loads and stores that convert to and from fp32.
#pragma once

#include "portability.cuh"

namespace tmops {

// N neighbours that move in one instruction, or in 16-byte pieces if they are larger.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <int N, class T>
TM_DEVICE Pack<T, N> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

template <int N, class T>
TM_DEVICE void store_pack(T* to, const Pack<T, N>& pack) {
  *reinterpret_cast<Pack<T, N>*>(to) = pack;
}

template <int N, class T>
TM_DEVICE Pack<float, N> widen(const Pack<T, N>& stored) {
  Pack<float, N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values.at[i] = widen(stored.at[i]);
  return values;
}

template <int N, class T>
TM_DEVICE Pack<float, N> load_floats(const T* from) {
  return widen(load_pack<N>(from));
}

template <int N, class T>
TM_DEVICE void store_floats(T* to, const Pack<float, N>& values) {
  Pack<T, N> stored;
#pragma unroll
  for (int i = 0; i < N; ++i) stored.at[i] = narrow<T>(values.at[i]);
  store_pack(to, stored);
}

// For global memory that no thread writes, where the compiler cannot see as much.
TM_DEVICE float load_constant(const float* from) { return __ldg(from); }

template <class T>
TM_DEVICE T load_constant(const T* from) {
  return {__ldg(&from->bits)};
}

// Calls `body` with the array's pointer, in its real type.
template <class Body>
TM_DEVICE void with_pointer(const AnyArray& array, Body body) {
  if (array.dtype == Dtype::kFloat) {
    body(static_cast<float*>(array.data));
  } else if (array.dtype == Dtype::kHalf) {
    body(static_cast<Half*>(array.data));
  } else {
    body(static_cast<BFloat16*>(array.data));
  }
}

template <int N>
TM_DEVICE Pack<float, N> load_floats(const AnyArray& array, Index at) {
  Pack<float, N> values;
  with_pointer(array, [&](auto* data) { values = load_floats<N>(data + at); });
  return values;
}

template <int N>
TM_DEVICE void store_floats(const AnyArray& array, Index at, const Pack<float, N>& values) {
  with_pointer(array, [&](auto* data) { store_floats(data + at, values); });
}

TM_DEVICE float load(const AnyArray& array, Index at) { return load_floats<1>(array, at).at[0]; }

TM_DEVICE void store(const AnyArray& array, Index at, float value) { store_floats(array, at, Pack<float, 1>{{value}}); }

// `load` in two steps. Converting waits for the memory, so other loads can be started between them.
TM_DEVICE unsigned load_bits(const AnyArray& array, Index at) {
  if (array.dtype == Dtype::kFloat) return static_cast<const unsigned*>(array.data)[at];
  return static_cast<const unsigned short*>(array.data)[at];
}

TM_DEVICE float widen(Dtype dtype, unsigned bits) {
  if (dtype == Dtype::kHalf) return widen(Half{static_cast<unsigned short>(bits)});
  return __uint_as_float(dtype == Dtype::kFloat ? bits : bits << 16);
}

TM_DEVICE float rounded_to(Dtype dtype, float value) {
  if (dtype == Dtype::kFloat) return value;
  return dtype == Dtype::kHalf ? widen(narrow<Half>(value)) : widen(narrow<BFloat16>(value));
}

TM_DEVICE float not_a_number() { return __uint_as_float(0x7fffffff); }

}  // namespace tmops
