// What extensions used of the TH library: its error macros and its BLAS on the CPU.
#pragma once

#include <ATen/ATen.h>

#include <cstdarg>
#include <cstdio>

namespace old_th {

// TH's messages are printf formats. TORCH_CHECK would join its arguments instead.
[[noreturn]] inline void fail(const char* format, ...) {
  char message[2048];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  TORCH_CHECK(false, message);
}

inline bool is_transposed(char operation) {
  const bool transposed = operation == 't' || operation == 'T' || operation == 'c' || operation == 'C';
  TORCH_CHECK(transposed || operation == 'n' || operation == 'N', "a BLAS operation is n, t or c, not ", operation);
  return transposed;
}

// A view of a column-major matrix, which has `rows` and `columns` after the operation.
template <typename T>
at::Tensor matrix(char operation, const T* data, int64_t rows, int64_t columns, int64_t leading) {
  const auto options = at::TensorOptions().dtype<T>();
  if (is_transposed(operation)) return at::from_blob(const_cast<T*>(data), {rows, columns}, {leading, 1}, options);
  return at::from_blob(const_cast<T*>(data), {rows, columns}, {1, leading}, options);
}

template <typename T>
at::Tensor vector(const T* data, int64_t length, int64_t step) {
  return at::from_blob(const_cast<T*>(data), {length}, {step}, at::TensorOptions().dtype<T>());
}

template <typename T>
void gemm(char op_a, char op_b, int64_t m, int64_t n, int64_t k, T alpha, const T* a, int64_t lda, const T* b,
          int64_t ldb, T beta, T* c, int64_t ldc) {
  matrix('n', c, m, n, ldc).addmm_(matrix(op_a, a, m, k, lda), matrix(op_b, b, k, n, ldb), beta, alpha);
}

template <typename T>
void gemv(char operation, int64_t m, int64_t n, T alpha, const T* a, int64_t lda, const T* x, int64_t step_x, T beta,
          T* y, int64_t step_y) {
  const int64_t rows = is_transposed(operation) ? n : m, columns = is_transposed(operation) ? m : n;
  vector(y, rows, step_y).addmv_(matrix(operation, a, rows, columns, lda), vector(x, columns, step_x), beta, alpha);
}

}  // namespace old_th

#define THError(...) ::old_th::fail(__VA_ARGS__)
#define THAssertMsg(condition, ...)         \
  do {                                      \
    if (!(condition)) THError(__VA_ARGS__); \
  } while (false)
#define THArgCheck(condition, position, ...) THAssertMsg(condition, __VA_ARGS__)
#define THAssert(condition) THAssertMsg(condition, "the assertion `%s` failed", #condition)
#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

#define THFloatBlas_gemm ::old_th::gemm<float>
#define THDoubleBlas_gemm ::old_th::gemm<double>
#define THFloatBlas_gemv ::old_th::gemv<float>
#define THDoubleBlas_gemv ::old_th::gemv<double>
