/* TH's tensors for C, over today's torch. headers.py fills in the types and the functions that call back. */
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#define TH_API extern "C"
#else
#define TH_API extern
#endif

struct THCState;
/* types */

TH_API void th_operate(const char *operation, th_value *values);
TH_API __attribute__((noreturn)) void th_error(const char *file, int line, const char *format, ...);

#define THError(...) th_error(__FILE__, __LINE__, __VA_ARGS__)
#define THAssertMsg(condition, ...) do { if (!(condition)) THError(__VA_ARGS__); } while (0)
#define THAssert(condition) THAssertMsg(condition, "assertion failed: %s", #condition)
#define THArgCheck(condition, argument, ...) THAssertMsg(condition, __VA_ARGS__)
#define THAlloc malloc
#define THRealloc realloc
#define THFree free
#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

#define TH_PASTE(a, b, c, d) a##b##c##d
#define TH_CONCAT_4(a, b, c, d) TH_PASTE(a, b, c, d)
#define TH_CONCAT_3(a, b, c) TH_PASTE(a, b, c, )
#define TH_CONCAT_2(a, b) TH_PASTE(a, b, , )
#define THTensor TH_CONCAT_3(TH, Real, Tensor)
#define THTensor_(name) TH_CONCAT_4(TH, Real, Tensor_, name)
#define THStorage TH_CONCAT_3(TH, Real, Storage)
#define THStorage_(name) TH_CONCAT_4(TH, Real, Storage_, name)
#define THBlas_(name) TH_CONCAT_4(TH, Real, Blas_, name)

static inline const th_tensor *th_of(const void *tensor) { return (const th_tensor *)tensor; }

static inline int th_dimension(const void *tensor, int dimension) {
    int rank = th_of(tensor)->rank;
    THAssertMsg(dimension >= 0 && dimension < rank, "dimension %d is out of range for a %dD tensor", dimension, rank);
    return dimension;
}

static inline int64_t THTensor_size(const void *t, int d) { return th_of(t)->size[th_dimension(t, d)]; }
static inline int64_t THTensor_stride(const void *t, int d) { return th_of(t)->stride[th_dimension(t, d)]; }

static inline int th_same_size(const th_tensor *a, const th_tensor *b) {
    return a->rank == b->rank && !memcmp(a->size, b->size, a->rank * sizeof *a->size);
}

static inline void *th_new_storage(const void *values, ptrdiff_t count, size_t width) {
    th_storage *storage = (th_storage *)calloc(1, sizeof(th_storage) + count * width);
    THAssertMsg(storage, "out of memory");
    storage->data = storage + 1;
    storage->size = count;
    if (values) memcpy(storage->data, values, count * width);
    return storage;
}

static inline void *th_stream(void) {
    th_value result;
    th_operate("stream", &result);
    return (void *)result.i;
}

#define TH_NO_STATE()
#define TH_WITH_STATE() struct THCState *unused,

#define TH_DEFINE_ACCESS(P, real, STATE) \
    static inline real *P##Tensor_data(STATE() const void *t) { return (real *)th_of(t)->data; } \
    static inline int64_t P##Tensor_size(STATE() const void *t, int d) { return th_of(t)->size[th_dimension(t, d)]; } \
    static inline int64_t P##Tensor_stride(STATE() const void *t, int d) { return th_of(t)->stride[th_dimension(t, d)]; } \
    static inline int P##Tensor_nDimension(STATE() const void *t) { return th_of(t)->nDimension; } \
    static inline int P##Tensor__nDimension(STATE() const void *t) { return th_of(t)->nDimension; } \
    static inline ptrdiff_t P##Tensor_nElement(STATE() const void *t) { return th_of(t)->elements; } \
    static inline ptrdiff_t P##Tensor_numel(STATE() const void *t) { return th_of(t)->elements; } \
    static inline int P##Tensor_isContiguous(STATE() const void *t) { return th_of(t)->is_contiguous; } \
    static inline int P##Tensor_getDevice(STATE() const void *t) { return th_of(t)->device; } \
    static inline ptrdiff_t P##Tensor_storageOffset(STATE() const void *t) { return th_of(t)->storageOffset; } \
    static inline P##Storage *P##Tensor_storage(STATE() const void *t) { return (P##Storage *)th_of(t)->storage; } \
    static inline real *P##Storage_data(STATE() const P##Storage *s) { return s->data; } \
    static inline ptrdiff_t P##Storage_size(STATE() const P##Storage *s) { return s->size; } \
    static inline int P##Tensor_isSameSizeAs(STATE() const void *a, const void *b) { \
        return th_same_size(th_of(a), th_of(b)); \
    } \
    static inline THLongStorage *P##Tensor_newSizeOf(STATE() const void *t) { \
        return (THLongStorage *)th_new_storage(th_of(t)->size, th_of(t)->nDimension, sizeof(int64_t)); \
    }

#define TH_DEFINE_STORAGE(P, real) \
    static inline void P##Storage_fill(P##Storage *s, real x) { for (ptrdiff_t i = 0; i < s->size; i++) s->data[i] = x; } \
    static inline real P##Storage_get(const P##Storage *s, ptrdiff_t i) { return s->data[i]; } \
    static inline void P##Storage_set(P##Storage *s, ptrdiff_t i, real x) { s->data[i] = x; } \
    static inline void P##Storage_free(P##Storage *s) { if (s && (void *)s->data == (void *)(s + 1)) free(s); } \
    static inline P##Storage *P##Storage_newWithSize(ptrdiff_t count) { \
        return (P##Storage *)th_new_storage(NULL, count, sizeof(real)); \
    } \
    static inline P##Storage *P##Storage_newWithSize4(real a, real b, real c, real d) { \
        real values[] = {a, b, c, d}; \
        return (P##Storage *)th_new_storage(values, 4, sizeof(real)); \
    } \
    static inline P##Storage *P##Storage_newWithSize3(real a, real b, real c) { \
        P##Storage *s = P##Storage_newWithSize4(a, b, c, 0); \
        return s->size = 3, s; \
    } \
    static inline P##Storage *P##Storage_newWithSize2(real a, real b) { \
        P##Storage *s = P##Storage_newWithSize4(a, b, 0, 0); \
        return s->size = 2, s; \
    } \
    /* By columns, as in BLAS. */ \
    static inline void P##Blas_gemm(char ta, char tb, int64_t m, int64_t n, int64_t k, real alpha, const real *a, \
                                    int64_t lda, const real *b, int64_t ldb, real beta, real *c, int64_t ldc) { \
        int at = (ta | 32) != 'n', bt = (tb | 32) != 'n'; \
        for (int64_t j = 0; j < n; j++) \
            for (int64_t i = 0; i < m; i++) { \
                real sum = 0; \
                for (int64_t l = 0; l < k; l++) sum += a[at ? i * lda + l : l * lda + i] * b[bt ? l * ldb + j : j * ldb + l]; \
                c[j * ldc + i] = alpha * sum + (beta ? beta * c[j * ldc + i] : 0); \
            } \
    }

/* functions */
