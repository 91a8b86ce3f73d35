// THC's BLAS, as calls of cuBLAS on torch's handle and stream. The macros drop their `state` argument unread.
#pragma once

#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>

#include <algorithm>
#include <climits>

namespace old_thc {

// torch's handle, in full precision: it follows `allow_tf32`, which THC's callers never met.
class Handle {
 public:
  Handle() : handle_(at::cuda::getCurrentCUDABlasHandle()) {
    TORCH_CUDABLAS_CHECK(cublasGetMathMode(handle_, &mode_));
    TORCH_CUDABLAS_CHECK(cublasSetMathMode(handle_, CUBLAS_DEFAULT_MATH));
  }
  Handle(const Handle&) = delete;
  ~Handle() { cublasSetMathMode(handle_, mode_); }
  operator cublasHandle_t() const { return handle_; }

 private:
  cublasHandle_t handle_;
  cublasMath_t mode_;
};

inline int to_int(int64_t size) {
  TORCH_CHECK(size >= INT_MIN && size <= INT_MAX, "cuBLAS takes sizes up to ", INT_MAX, ", not ", size);
  return static_cast<int>(size);
}

inline cublasOperation_t operation(char letter) {
  if (letter == 'n' || letter == 'N') return CUBLAS_OP_N;
  if (letter == 't' || letter == 'T') return CUBLAS_OP_T;
  TORCH_CHECK(letter == 'c' || letter == 'C', "a BLAS operation is n, t or c, not ", letter);
  return CUBLAS_OP_C;
}

// The leading dimension of a matrix that has `rows` and `columns` after the operation.
// With one stored column it is never used, so callers pass any stride; cuBLAS would refuse a small one.
inline int leading(char letter, int64_t rows, int64_t columns, int64_t given) {
  if (operation(letter) != CUBLAS_OP_N) std::swap(rows, columns);
  return to_int(columns <= 1 ? std::max<int64_t>(rows, 1) : given);
}

template <typename T, typename Routine>
void gemm(Routine routine, char op_a, char op_b, int64_t m, int64_t n, int64_t k, T alpha, const T* a, int64_t lda,
          const T* b, int64_t ldb, T beta, T* c, int64_t ldc) {
  TORCH_CUDABLAS_CHECK(routine(Handle(), operation(op_a), operation(op_b), to_int(m), to_int(n), to_int(k), &alpha, a,
                               leading(op_a, m, k, lda), b, leading(op_b, k, n, ldb), &beta, c,
                               leading('n', m, n, ldc)));
}

template <typename T, typename Routine>
void gemm_batched(Routine routine, char op_a, char op_b, int64_t m, int64_t n, int64_t k, T alpha, const T* const* a,
                  int64_t lda, const T* const* b, int64_t ldb, T beta, T* const* c, int64_t ldc, int64_t count) {
  TORCH_CUDABLAS_CHECK(routine(Handle(), operation(op_a), operation(op_b), to_int(m), to_int(n), to_int(k), &alpha, a,
                               leading(op_a, m, k, lda), b, leading(op_b, k, n, ldb), &beta, c,
                               leading('n', m, n, ldc), to_int(count)));
}

template <typename T, typename Routine>
void gemm_strided(Routine routine, char op_a, char op_b, int64_t m, int64_t n, int64_t k, T alpha, const T* a,
                  int64_t lda, int64_t stride_a, const T* b, int64_t ldb, int64_t stride_b, T beta, T* c, int64_t ldc,
                  int64_t stride_c, int64_t count) {
  TORCH_CUDABLAS_CHECK(routine(Handle(), operation(op_a), operation(op_b), to_int(m), to_int(n), to_int(k), &alpha, a,
                               leading(op_a, m, k, lda), stride_a, b, leading(op_b, k, n, ldb), stride_b, &beta, c,
                               leading('n', m, n, ldc), stride_c, to_int(count)));
}

template <typename T, typename Routine>
void gemv(Routine routine, char op, int64_t m, int64_t n, T alpha, const T* a, int64_t lda, const T* x, int64_t step_x,
          T beta, T* y, int64_t step_y) {
  TORCH_CUDABLAS_CHECK(routine(Handle(), operation(op), to_int(m), to_int(n), &alpha, a, leading('n', m, n, lda), x,
                               to_int(step_x), &beta, y, to_int(step_y)));
}

template <typename T, typename Routine>
void ger(Routine routine, int64_t m, int64_t n, T alpha, const T* x, int64_t step_x, const T* y, int64_t step_y, T* a,
         int64_t lda) {
  TORCH_CUDABLAS_CHECK(routine(Handle(), to_int(m), to_int(n), &alpha, x, to_int(step_x), y, to_int(step_y), a,
                               leading('n', m, n, lda)));
}

template <typename T, typename Routine>
T dot(Routine routine, int64_t n, const T* x, int64_t step_x, const T* y, int64_t step_y) {
  T result;
  TORCH_CUDABLAS_CHECK(
      routine(Handle(), to_int(n), x, n == 1 ? 1 : to_int(step_x), y, n == 1 ? 1 : to_int(step_y), &result));
  return result;
}

}  // namespace old_thc

#define THCudaBlas_Sgemm(state, ...) ::old_thc::gemm<float>(cublasSgemm, __VA_ARGS__)
#define THCudaBlas_Dgemm(state, ...) ::old_thc::gemm<double>(cublasDgemm, __VA_ARGS__)
#define THCudaBlas_SgemmBatched(state, ...) ::old_thc::gemm_batched<float>(cublasSgemmBatched, __VA_ARGS__)
#define THCudaBlas_DgemmBatched(state, ...) ::old_thc::gemm_batched<double>(cublasDgemmBatched, __VA_ARGS__)
#define THCudaBlas_SgemmStridedBatched(state, ...) ::old_thc::gemm_strided<float>(cublasSgemmStridedBatched, __VA_ARGS__)
#define THCudaBlas_DgemmStridedBatched(state, ...) ::old_thc::gemm_strided<double>(cublasDgemmStridedBatched, __VA_ARGS__)
#define THCudaBlas_Sgemv(state, ...) ::old_thc::gemv<float>(cublasSgemv, __VA_ARGS__)
#define THCudaBlas_Dgemv(state, ...) ::old_thc::gemv<double>(cublasDgemv, __VA_ARGS__)
#define THCudaBlas_Sger(state, ...) ::old_thc::ger<float>(cublasSger, __VA_ARGS__)
#define THCudaBlas_Dger(state, ...) ::old_thc::ger<double>(cublasDger, __VA_ARGS__)
#define THCudaBlas_Sdot(state, ...) ::old_thc::dot<float>(cublasSdot, __VA_ARGS__)
#define THCudaBlas_Ddot(state, ...) ::old_thc::dot<double>(cublasDdot, __VA_ARGS__)
