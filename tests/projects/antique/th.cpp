#include <TH/TH.h>

at::Tensor cpu_product(at::Tensor a, at::Tensor b) {
  THArgCheck(a.size(1) == b.size(0), 2, "%ld columns meet %ld rows", a.size(1), b.size(0));
  auto out = at::empty({a.size(0), b.size(1)}, a.options());
  auto flipped = b.t().contiguous();
  THFloatBlas_gemm('t', 'n', b.size(1), a.size(0), a.size(1), 1, flipped.data<float>(), a.size(1), a.data<float>(),
                   a.size(1), 0, out.data<float>(), b.size(1));
  return out + c10::guts::apply([](int zero) { return zero; }, std::make_tuple(0));
}
