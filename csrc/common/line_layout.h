// Shows a tensor to the kernels as lines along one axis, without a copy for the usual memory layouts.
#pragma once

#include "call.h"

namespace tmops {

// The caller says whether the axis is innermost in memory, as a channels-last image's channels are. Results then have
// strides that follow from the arguments alone, whichever strides a compiler gives the inputs.
class LineLayout {
 public:
  Lines lines;

  LineLayout(const Call& call, const Tensor& input, int64_t axis, bool innermost)
      : call_(call), sizes_(input.sizes()), strides_(input.dim()), type_(input.scalar_type()) {
    call.require(0 <= axis && axis < input.dim(), "a tensor of shape ", sizes_, " has no axis ", axis);
    lines = {1, 1, call.bounded("the axis's length", sizes_[axis], 0, 1 << 30)};
    int64_t stride = innermost ? std::max(lines.length, 1) : 1;
    for (int64_t d = input.dim() - 1; d >= 0; --d) {
      if (d == axis && !innermost) lines.inner = lines.count;
      if (d != axis) lines.count *= sizes_[d];
      strides_[d] = d == axis && innermost ? 1 : stride;
      if (d != axis || !innermost) stride *= std::max<int64_t>(sizes_[d], 1);
    }
  }

  Tensor empty() const { return at::empty_strided(sizes_, strides_, call_.options(type_)); }

  // `tensor`, which must have the input's shape and type, in this layout.
  Tensor arranged(const char* what, const Tensor& tensor) const {
    call_.typed(what, call_.shaped(what, tensor, sizes_), type_);
    for (size_t d = 0; d < strides_.size(); ++d) {
      if (sizes_[d] > 1 && tensor.stride(d) != strides_[d]) return empty().copy_(tensor);
    }
    return tensor;
  }

 private:
  const Call& call_;
  at::IntArrayRef sizes_;
  Shape strides_;
  at::ScalarType type_;
};

}  // namespace tmops
