// Dispatch macros that torch has dropped. Each covers the same types as before.
#pragma once

#include <ATen/Dispatch.h>

#ifndef AT_DISPATCH_ALL_TYPES_AND_HALF
#define AT_DISPATCH_ALL_TYPES_AND_HALF(...) AT_DISPATCH_ALL_TYPES_AND(at::ScalarType::Half, __VA_ARGS__)
#endif
#ifndef AT_DISPATCH_ALL_TYPES_AND_HALF_AND_COMPLEX
#define AT_DISPATCH_ALL_TYPES_AND_HALF_AND_COMPLEX(...) \
  AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND(at::ScalarType::Half, __VA_ARGS__)
#endif
