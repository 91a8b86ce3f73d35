#include <ATen/ATen.h>
#include <ATen/CUDAGeneratorImpl.h>
#include <ATen/Error.h>
#include <ATen/SparseTensorUtils.h>
#include <c10/util/variant.h>
#include <torch/custom_class.h>

at::Tensor filled(at::Tensor like, int64_t count) {
  AT_CHECK(count > 0, "the count is ", count);
  if (count > 100) AT_INDEX_ERROR(count, " is too many");
  if (count == 100) AT_WARN("that is the most");
  const at::Type& type = like.type();
  c10::variant<int, float> first = like[0].toCFloat();
  auto out = like.type().tensor({count});
  AT_DISPATCH_ALL_TYPES_AND_HALF(like.type(), "filled", [&] { out.fill_(scalar_t(std::get<float>(first))); });
  return out + at::ones(like.type(), {count}) + at::zeros(type, {count});
}

cudaStream_t stream() { return at::globalContext().getCurrentCUDAStream(); }

static auto registry = torch::jit::RegisterOperators("antique::filled", &filled);
