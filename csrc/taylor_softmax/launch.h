#pragma once

#include "../common/gpu.h"

namespace tmops {

// All arrays of a call have the input's type.
void taylor_softmax(const Gpu& gpu, const Lines& lines, AnyArray input, int order, bool log, void* output);

void taylor_softmax_backward(const Gpu& gpu, const Lines& lines, AnyArray input, const void* grad, int order, bool log,
                             void* grad_input);

}  // namespace tmops
