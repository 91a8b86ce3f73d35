// The torch side of every operator.
//
// The Python package explains bad arguments in the caller's terms. The checks in bindings guard memory for whoever
// calls torch.ops or the C++ dispatcher directly.
#pragma once

#include <tuple>
#include <vector>

#include "autograd.h"
#include "gpu.h"

namespace tmops {

using Shape = c10::SmallVector<int64_t, 6>;

// One call of an operator: runs on the first tensor's device and that device's current stream.
class Call final : public Gpu {
 public:
  Call(const char* name, const Tensor& first) : name_(name), device_(cuda_device(name, first)), guard_(device_) {
    stream = c10::cuda::getCurrentCUDAStream(device_.index()).stream();
    index = device_.index();
    multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  }

  at::TensorOptions options(at::ScalarType type) const { return at::TensorOptions(type).device(device_); }

  Tensor empty(at::IntArrayRef shape, at::ScalarType type) const { return empty_on_gpu(shape, options(type)); }

  // A gradient that is not needed is returned with no elements, so that its array is null.
  Tensor empty_gradient(const Tensor& of, bool needed) const {
    return needed ? empty(of.sizes(), of.scalar_type()) : empty({0}, of.scalar_type());
  }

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

  const Tensor& typed(const char* what, const Tensor& tensor, at::ScalarType type) const {
    require(tensor.scalar_type() == type, what, " must be ", type, ", not ", tensor.scalar_type());
    return tensor;
  }

  // Both checks, and then made contiguous.
  Tensor dense(const char* what, const Tensor& tensor, at::IntArrayRef shape, at::ScalarType type) const {
    return shaped(what, typed(what, tensor, type), shape).contiguous();
  }

  // The number of vectors in a tensor [..., length].
  int64_t vectors(const char* what, const Tensor& tensor) const {
    require(tensor.dim() > 0 && tensor.size(-1) > 0, what, " must have a last axis that is not empty");
    return tensor.numel() / tensor.size(-1);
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

  // An [N, C, H, W] tensor. Kernels index within one plane in 32 bits, and place its pixels in fp32.
  Planes planes(const Tensor& tensor) const { return planes(tensor.size(1), tensor.size(2), tensor.size(3)); }

  Planes planes(int64_t channels, int64_t height, int64_t width) const {
    const Planes result = {bounded("the number of channels", channels, 0, 1 << 30),
                           bounded("the height", height, 0, 1 << 23), bounded("the width", width, 0, 1 << 23)};
    bounded("height * width", height * width, 0, 1 << 30);
    return result;
  }

  // The allocator hands memory on in the stream's order, so kernels that are already launched keep theirs.
  void release_scratch() const { scratch_.clear(); }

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

  void* allocate(Index bytes) const override {
    scratch_.push_back(c10::cuda::CUDACachingAllocator::get()->allocate(bytes));
    return scratch_.back().get();
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, device_.index());
    return value;
  }

  const char* name_;
  c10::Device device_;
  c10::cuda::CUDAGuard guard_;
  mutable c10::SmallVector<c10::DataPtr, 4> scratch_;
};

inline Shape with_last_size(const Tensor& tensor, int64_t size) {
  Shape shape(tensor.sizes().begin(), tensor.sizes().end());
  shape.back() = size;
  return shape;
}

inline float* floats(const Tensor& tensor) { return tensor.numel() ? tensor.data_ptr<float>() : nullptr; }

// For kernels that move 16 bytes at a time: copies a view that starts in the middle of such a unit.
inline Tensor aligned(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data_ptr()) % 16 == 0 ? tensor : tensor.clone();
}

}  // namespace tmops
