/* THC's tensors for C, over today's torch. headers.py fills in the types and the functions that call back. */
#pragma once
#include <TH/TH.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>

#define THC_API TH_API

typedef struct THCState THCState;
/* types */

TH_API cudaStream_t THCState_getCurrentStream(THCState *state);

#define THCudaCheck(call) \
    do { \
        cudaError_t th_code = (call); \
        THAssertMsg(th_code == cudaSuccess, "CUDA error: %s", cudaGetErrorString(th_code)); \
    } while (0)
#define THCublasCheck(call) \
    do { \
        cublasStatus_t th_code = (call); \
        THAssertMsg(th_code == CUBLAS_STATUS_SUCCESS, "cuBLAS error %d", (int)th_code); \
    } while (0)
/* Python has checked that all the arguments are on one GPU. */
#define THCudaTensor_checkGPU(...) 1
#define THCudaDoubleTensor_checkGPU(...) 1
#define THCudaIntTensor_checkGPU(...) 1
#define THCudaLongTensor_checkGPU(...) 1
#define THCAssertSameGPU(condition) THAssertMsg(condition, "the tensors are on different GPUs")
#define THCCeilDiv(a, b) (((a) + (b) - 1) / (b))
#if CUDART_VERSION >= 13000 && !defined(cudaThreadSynchronize)
#define cudaThreadSynchronize cudaDeviceSynchronize
#endif

#define THCTensor TH_CONCAT_3(TH, CReal, Tensor)
#define THCTensor_(name) TH_CONCAT_4(TH, CReal, Tensor_, name)
#define THCStorage TH_CONCAT_3(TH, CReal, Storage)
#define THCStorage_(name) TH_CONCAT_4(TH, CReal, Storage_, name)

/* torch has set its stream. */
static inline cublasHandle_t THCState_getCurrentBlasHandle(THCState *unused) {
    th_value result;
    th_operate("blas", &result);
    return (cublasHandle_t)result.i;
}

static inline cublasOperation_t th_transpose(char letter) { return (letter | 32) == 'n' ? CUBLAS_OP_N : CUBLAS_OP_T; }

static inline int th_int(int64_t size) {
    THAssertMsg(size <= INT_MAX, "cuBLAS takes sizes up to %d", INT_MAX);
    return (int)size;
}

/* The stride between the columns of a matrix with one column can be anything, and cuBLAS checks it all the same. */
static inline int th_leading(char transposed, int64_t rows, int64_t columns, int64_t given) {
    if ((transposed | 32) != 'n') return th_leading('n', columns, rows, given);
    return th_int(columns == 1 ? THMax(rows, 1) : given);
}

#define THC_DEFINE_BLAS(S, real) \
    static inline void THCudaBlas_##S##gemm(THCState *s, char ta, char tb, int64_t m, int64_t n, int64_t k, real alpha, \
            const real *a, int64_t lda, const real *b, int64_t ldb, real beta, real *c, int64_t ldc) { \
        THCublasCheck(cublas##S##gemm(THCState_getCurrentBlasHandle(s), th_transpose(ta), th_transpose(tb), th_int(m), \
            th_int(n), th_int(k), &alpha, a, th_leading(ta, m, k, lda), b, th_leading(tb, k, n, ldb), &beta, c, \
            th_leading('n', m, n, ldc))); \
    } \
    static inline void THCudaBlas_##S##gemv(THCState *s, char ta, int64_t m, int64_t n, real alpha, const real *a, \
            int64_t lda, const real *x, int64_t incx, real beta, real *y, int64_t incy) { \
        THCublasCheck(cublas##S##gemv(THCState_getCurrentBlasHandle(s), th_transpose(ta), th_int(m), th_int(n), &alpha, \
            a, th_leading('n', m, n, lda), x, th_int(incx), &beta, y, th_int(incy))); \
    }
THC_DEFINE_BLAS(S, float)
THC_DEFINE_BLAS(D, double)

/* functions */
