#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>

void visit(const at::Tensor& x) {
  AT_DISPATCH_FLOATING_TYPES(x.type(), "visit", [&] { x.data_ptr<scalar_t>(); });
}
