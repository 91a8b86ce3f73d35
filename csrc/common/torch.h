// The parts of torch that the bindings use, and what differs in them between releases.
//
// Only the light headers: torch/extension.h would cost 29 s a file and need Python.
#pragma once

#include <torch/version.h>

#define TM_TORCH (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#if TM_TORCH >= 204
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/mm.h>
#else
#include <ATen/Functions.h>
#endif

// A size in a schema. torch.compile can leave a SymInt dynamic; older releases do not know the word.
#if TM_TORCH >= 204
#define TM_SIZE "SymInt"
#else
#define TM_SIZE "int"
#endif

namespace tmops {

using at::Tensor;

#if TM_TORCH >= 204
using OptionalTensor = std::optional<Tensor>;

// As at::empty, less two trips through the dispatcher.
inline Tensor empty_on_gpu(at::IntArrayRef shape, const at::TensorOptions& options) {
  return at::detail::empty_cuda(shape, options);
}
#else
using OptionalTensor = c10::optional<Tensor>;

inline Tensor empty_on_gpu(at::IntArrayRef shape, const at::TensorOptions& options) {
  return at::empty(shape, options);
}
#endif

}  // namespace tmops
