// Only the stable headers are included. One call into at:: or c10:: would tie the wheel to one torch.
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
#include <torch/headeronly/util/Exception.h>

#include "shrink.h"

using torch::stable::Tensor;

static Tensor shrink(const Tensor& input, double by) {
  STD_TORCH_CHECK(input.scalar_type() == torch::headeronly::ScalarType::Float, "shrink takes a float32 tensor");
  STD_TORCH_CHECK(by >= 0, "shrink takes an amount that is not negative, but got ", by);
  Tensor dense = torch::stable::contiguous(input);
  Tensor output = torch::stable::empty_like(dense);
  const float* x = dense.const_data_ptr<float>();
  float* y = output.mutable_data_ptr<float>();
  int64_t size = dense.numel();
  if (!dense.is_cuda()) {
    for (int64_t i = 0; i < size; ++i) y[i] = shrunk(x[i], by);
    return output;
  }
  torch::stable::accelerator::DeviceGuard guard(dense.get_device_index());
  void* stream = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(dense.get_device_index(), &stream));
  cudaError_t status = launch_shrink(x, y, size, by, static_cast<cudaStream_t>(stream));
  STD_TORCH_CHECK(status == cudaSuccess, cudaGetErrorString(status));
  return output;
}

STABLE_TORCH_LIBRARY(shrink, library) { library.def("shrink(Tensor input, float by) -> Tensor"); }
STABLE_TORCH_LIBRARY_IMPL(shrink, CPU, library) { library.impl("shrink", TORCH_BOX(&shrink)); }
STABLE_TORCH_LIBRARY_IMPL(shrink, CUDA, library) { library.impl("shrink", TORCH_BOX(&shrink)); }
