// The torch side of every operator. Only the light headers: torch/extension.h would cost 29 s a file and need Python.
//
// The Python package explains bad arguments in the caller's terms. The checks in bindings guard memory for whoever
// calls torch.ops or the C++ dispatcher directly.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>
#include <torch/version.h>

#include <string>
#include <tuple>
#include <vector>

#include "gpu.h"

// A size in a schema. torch.compile can leave a SymInt dynamic; older releases do not know the word.
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 204
#define TM_SIZE "SymInt"
#else
#define TM_SIZE "int"
#endif

namespace tmops {

using at::Tensor;

// One call of an operator: runs on the first tensor's device and that device's current stream.
class Call {
 public:
  Call(const char* name, const Tensor& first) : name_(name), device_(cuda_device(name, first)), guard_(device_) {
    gpu_.stream = c10::cuda::getCurrentCUDAStream(device_.index()).stream();
    gpu_.index = device_.index();
    gpu_.multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  }

  const Gpu& gpu() const { return gpu_; }

  template <class... Words>
  void require(bool condition, const Words&... words) const {
    TORCH_CHECK(condition, "torchmatrix_ops::", name_, ": ", words...);
  }

  // Returns `tensor` once its device and shape are as given. A size of -1 stands for any.
  const Tensor& shaped(const char* what, const Tensor& tensor, at::IntArrayRef shape) const {
    require(tensor.device() == device_, what, " must be on ", device_, ", not ", tensor.device());
    bool fits = tensor.dim() == static_cast<int64_t>(shape.size());
    for (size_t i = 0; fits && i < shape.size(); ++i) fits = shape[i] == -1 || shape[i] == tensor.size(i);
    require(fits, what, " must have shape ", shape, " (-1 is any size), not ", tensor.sizes());
    return tensor;
  }

  // The same, with the type checked too, made contiguous.
  Tensor dense(const char* what, const Tensor& tensor, at::IntArrayRef shape, at::ScalarType type) const {
    require(tensor.scalar_type() == type, what, " must be ", type, ", not ", tensor.scalar_type());
    return shaped(what, tensor, shape).contiguous();
  }

  int bounded(const char* what, int64_t value, int low, int high) const {
    require(low <= value && value <= high, what, " must be from ", low, " to ", high, ", not ", value);
    return static_cast<int>(value);
  }

  AnyArray array(const Tensor& tensor) const {
    const auto type = tensor.scalar_type();
    require(type == at::kFloat || type == at::kHalf || type == at::kBFloat16,
            "takes float32, float16 or bfloat16, not ", type);
    const Dtype dtype = type == at::kFloat ? Dtype::kFloat : type == at::kHalf ? Dtype::kHalf : Dtype::kBFloat16;
    return {tensor.numel() ? tensor.data_ptr() : nullptr, dtype};
  }

  // A contiguous [N, C, H, W] tensor. Kernels index within one plane in 32 bits, and place its pixels in fp32.
  Planes planes(const Tensor& tensor) const { return planes(tensor.size(1), tensor.size(2), tensor.size(3)); }

  Planes planes(int64_t channels, int64_t height, int64_t width) const {
    const Planes result = {bounded("the number of channels", channels, 0, 1 << 30),
                           bounded("the height", height, 0, 1 << 23), bounded("the width", width, 0, 1 << 23)};
    bounded("height * width", height * width, 0, 1 << 30);
    return result;
  }

  // Lines along the middle axis of a three-dimensional tensor.
  Lines lines(const Tensor& tensor) const {
    return {tensor.size(0) * tensor.size(2), tensor.size(2), bounded("the axis's length", tensor.size(1), 0, 1 << 30)};
  }

  void check_launches() const {
    const cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess) return;
    require(error != cudaErrorNoKernelImageForDevice && error != cudaErrorInvalidDeviceFunction,
            "this build has no code for ", device_, ", which is sm_", attribute(cudaDevAttrComputeCapabilityMajor),
            attribute(cudaDevAttrComputeCapabilityMinor), ". Install a wheel that was built for that architecture.");
    require(false, "CUDA error: ", cudaGetErrorString(error));
  }

 private:
  static c10::Device cuda_device(const char* name, const Tensor& tensor) {
    TORCH_CHECK(tensor.is_cuda(), "torchmatrix_ops::", name, ": every tensor must be on one GPU, not ",
                tensor.device());
    return tensor.device();
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, device_.index());
    return value;
  }

  const char* name_;
  c10::Device device_;
  c10::cuda::CUDAGuard guard_;
  Gpu gpu_;
};

inline Tensor new_floats(const Tensor& beside, at::IntArrayRef shape) {
  return beside.new_empty(shape, beside.options().dtype(at::kFloat));
}

inline float* floats(const Tensor& tensor) { return tensor.numel() ? tensor.data_ptr<float>() : nullptr; }

// A gradient that is not needed is returned with no elements, so that its array is null.
inline Tensor new_gradient(const Tensor& of, bool needed) {
  return needed ? of.new_empty(of.sizes()) : of.new_empty({0});
}

// For kernels that move 16 bytes at a time: copies a view that starts in the middle of such a unit.
inline Tensor aligned(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data_ptr()) % 16 == 0 ? tensor : tensor.clone();
}

// Declares an operator whose only kernel is for CUDA.
template <class Function>
void define(torch::Library& library, const std::string& schema, Function function) {
  library.def(schema.c_str());
  library.impl(schema.substr(0, schema.find('(')).c_str(), torch::dispatch(c10::DispatchKey::CUDA, function));
}

}  // namespace tmops
