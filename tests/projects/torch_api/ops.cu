#include <ATen/AccumulateType.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>

#include <ATen/cuda/Atomic.cuh>

// The accumulator's type comes from specialisations that this file never names, and the arithmetic on Half and
// BFloat16 from operators in torch's headers.
template <class T>
__global__ void sum_squares(torch::PackedTensorAccessor32<T, 1, torch::RestrictPtrTraits> x, T* total) {
  at::acc_type<T, true> sum = 0;
  for (int i = threadIdx.x; i < x.size(0); i += blockDim.x) sum += x[i] * x[i];
  gpuAtomicAdd(total, static_cast<T>(sum));
}

torch::Tensor squares(const torch::Tensor& x) {
  TORCH_CHECK_VALUE(x.dim() == 1, "expected a vector, got ", x.sizes(), " of ", x.scalar_type());
  auto total = torch::zeros({}, x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "squares", [&] {
    auto* out = total.data_ptr<scalar_t>();
    if (x.is_cuda()) {
      auto in = x.packed_accessor32<scalar_t, 1, torch::RestrictPtrTraits>();
      sum_squares<<<1, 128, 0, c10::cuda::getCurrentCUDAStream()>>>(in, out);
    } else {
      auto in = x.accessor<scalar_t, 1>();
      at::acc_type<scalar_t, true> sum = 0;
      for (int i = 0; i < in.size(0); ++i) sum += in[i] * in[i];
      *out = sum;
    }
  });
  return total;
}

struct Squares : torch::autograd::Function<Squares> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x) {
    context->save_for_backward({x});
    return squares(x);
  }
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list gradients) {
    return {2 * context->get_saved_variables()[0] * gradients[0]};
  }
};

TORCH_LIBRARY(torch_api, library) { library.def("squares", &squares); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("squares", [](const torch::Tensor& x) { return Squares::apply(x); }, py::arg("x"));
  module.def("describe", [](const std::vector<torch::Tensor>& tensors, std::optional<std::string> prefix) {
    TORCH_WARN("describing ", tensors.size());
    return c10::str(prefix.value_or("-"), torch::cat(tensors));
  });
}
