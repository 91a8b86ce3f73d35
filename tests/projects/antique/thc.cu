#include <THC/THC.h>
#include <THC/THCApply.cuh>
#include <THC/THCBlas.h>
#include <THC/THCDeviceTensor.cuh>
#include <THC/THCNumerics.cuh>
#include <THC/THCSleep.h>
#include <THC/THCTensorRandom.h>
#include <THCAtomics.cuh>

extern THCState* state;

// `b` may have any strides if it has one row, as callers of THC's BLAS counted on.
at::Tensor product(at::Tensor a, at::Tensor b) {
  auto out = at::empty({a.size(0), b.size(1)}, a.options());
  THCudaBlas_Sgemm(state, 'n', 'n', b.size(1), a.size(0), a.size(1), 1, b.data<float>(), b.stride(0), a.data<float>(),
                   a.stride(0), 0, out.data<float>(), b.size(1));
  return out;
}

template <typename T>
__global__ void transpose(THCDeviceTensor<T, 2> in, THCDeviceTensor<T, 2> out) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  for (int column = 0; row < in.getSize(0) && column < in.getSize(1); ++column) {
    out[column][row] = in[row][column];
    out[column][row] += THCNumerics<T>::neg(ScalarConvert<int, T>::to(0));
  }
}

at::Tensor transposed(at::Tensor x) {
  THCState* own = at::globalContext().lazyInitCUDA();
  auto out = at::empty({x.size(1), x.size(0)}, x.options());
  const int sizes[] = {int(x.size(0)), int(x.size(1))}, flipped[] = {sizes[1], sizes[0]};
  const int strides[] = {int(x.stride(0)), int(x.stride(1))};
  AT_DISPATCH_FLOATING_TYPES(x.type(), "transposed", [&] {
    auto* room = static_cast<scalar_t*>(THCudaMalloc(own, out.nbytes()));
    transpose<scalar_t><<<THCCeilDiv(sizes[0], 32), 32, 0, THCState_getCurrentStream(own)>>>(
        {x.data<scalar_t>(), sizes, strides}, {room, flipped});
    THCudaCheck(cudaMemcpy(out.data_ptr(), room, out.nbytes(), cudaMemcpyDeviceToDevice));
    THCudaFree(own, room);
  });
  return out;
}
