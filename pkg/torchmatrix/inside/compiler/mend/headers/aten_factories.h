// The factories of torch 0.4, which took the type first and the sizes second.
#pragma once

#include <ATen/ATen.h>

namespace at {
inline Tensor zeros(const DeprecatedTypeProperties& type, IntArrayRef sizes) {
  return zeros(sizes, type.options());
}

inline Tensor ones(const DeprecatedTypeProperties& type, IntArrayRef sizes) {
  return ones(sizes, type.options());
}

inline Tensor empty(const DeprecatedTypeProperties& type, IntArrayRef sizes = {0}) {
  return empty(sizes, type.options());
}
}  // namespace at
