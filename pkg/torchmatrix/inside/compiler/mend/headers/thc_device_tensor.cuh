// THCDeviceTensor: a pointer with sizes and strides, which a kernel indexes as `tensor[i][j]`.
#pragma once

#include "thc.h"

using at::DefaultPtrTraits;
using at::RestrictPtrTraits;

namespace old_thc {

// What is left of a tensor after some indices: `Left` dimensions, whose strides start at `strides`.
template <typename T, int Left, typename Index>
struct Slice {
  T* pointer;
  const Index* strides;

  __host__ __device__ Slice<T, Left - 1, Index> operator[](Index index) const {
    return {pointer + index * strides[0], strides + 1};
  }
  __host__ __device__ T* data() const { return pointer; }
  __host__ __device__ T* operator&() const { return pointer; }
};

template <typename T, typename Index>
struct Slice<T, 0, Index> {
  T* pointer;
  const Index* strides;

  __host__ __device__ operator T&() const { return *pointer; }
  __host__ __device__ T* data() const { return pointer; }
  __host__ __device__ T* operator&() const { return pointer; }
  __device__ T ldg() const { return *pointer; }
  // Assigning one element to another copies the value, and not the pointer.
  __host__ __device__ T& operator=(const Slice& other) const { return *pointer = *other.pointer; }
  __host__ __device__ T& operator=(T value) const { return *pointer = value; }
  __host__ __device__ T& operator+=(T value) const { return *pointer += value; }
  __host__ __device__ T& operator-=(T value) const { return *pointer -= value; }
  __host__ __device__ T& operator*=(T value) const { return *pointer *= value; }
  __host__ __device__ T& operator/=(T value) const { return *pointer /= value; }
};

}  // namespace old_thc

template <typename T, int Dim, typename Index = int, template <typename> class PtrTraits = DefaultPtrTraits>
class THCDeviceTensor {
 public:
  enum { NumDim = Dim };
  using DataType = T;
  using IndexType = Index;

  __host__ __device__ THCDeviceTensor() : data_(nullptr), sizes_{}, strides_{} {}

  // Without strides, the tensor is contiguous.
  __host__ __device__ THCDeviceTensor(T* data, const Index* sizes, const Index* strides = nullptr) : data_(data) {
    Index dense = 1;
    for (int i = Dim - 1; i >= 0; dense *= sizes[i--]) {
      sizes_[i] = sizes[i];
      strides_[i] = strides ? strides[i] : dense;
    }
  }

  __host__ __device__ old_thc::Slice<T, Dim - 1, Index> operator[](Index index) const {
    return old_thc::Slice<T, Dim, Index>{data_, strides_}[index];
  }
  __host__ __device__ T* data() const { return data_; }
  __host__ __device__ Index getSize(int i) const { return sizes_[i]; }
  __host__ __device__ Index getStride(int i) const { return strides_[i]; }
  __host__ __device__ const Index* sizes() const { return sizes_; }
  __host__ __device__ const Index* strides() const { return strides_; }

  __host__ __device__ ptrdiff_t numElements() const {
    ptrdiff_t count = 1;
    for (int i = 0; i < Dim; ++i) count *= sizes_[i];
    return count;
  }

  __host__ __device__ bool isContiguous() const {
    Index dense = 1;
    for (int i = Dim - 1; i >= 0; dense *= sizes_[i--]) {
      if (sizes_[i] != 1 && strides_[i] != dense) return false;
    }
    return true;
  }

 private:
  typename PtrTraits<T>::PtrType data_;
  Index sizes_[Dim];
  Index strides_[Dim];
};
