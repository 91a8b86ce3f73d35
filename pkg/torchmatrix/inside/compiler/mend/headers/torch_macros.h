// Macros that torch has renamed or dropped, in terms of their successors.
#pragma once

#include <c10/util/Exception.h>

#ifndef AT_CHECK
#define AT_CHECK TORCH_CHECK
#endif
#ifndef AT_WARN
#define AT_WARN TORCH_WARN
#endif
#ifndef AT_INDEX_ERROR
#define AT_INDEX_ERROR(...) TORCH_CHECK_INDEX(false, __VA_ARGS__)
#endif
#ifndef AT_ERROR
#define AT_ERROR(...) TORCH_CHECK(false, __VA_ARGS__)
#endif
#ifndef AT_ASSERT
#define AT_ASSERT TORCH_INTERNAL_ASSERT
#endif
#ifndef AT_ASSERTM
#define AT_ASSERTM TORCH_INTERNAL_ASSERT
#endif
#ifndef CAFFE2_API
#define CAFFE2_API TORCH_API
#endif
#ifndef C10_UNUSED
#define C10_UNUSED __attribute__((__unused__))
#endif
