// `at::globalContext().lazyInitCUDA()` and `.getTHCState()` as expressions that give THC's state.
#pragma once

#include <ATen/ATen.h>

struct THCState;

namespace old_thc {
// Nothing reads the state, but asking for it did start CUDA.
inline THCState* started_state() {
  at::empty({0}, at::kCUDA);
  return nullptr;
}
}  // namespace old_thc

// Each continues `at::globalContext().`, so it has to start with one of the context's methods.
#define lazyInitCUDA() hasCUDA() ? ::old_thc::started_state() : nullptr
#define getTHCState() lazyInitCUDA()
