// Lets a dispatch macro take `tensor.type()` where it expects `tensor.scalar_type()`.
#pragma once

namespace detail {
template <typename Type>
auto scalar_type(const Type& type) -> decltype(type.scalarType()) {
  return type.scalarType();
}
}  // namespace detail
