// Texture references, which CUDA 12 removed, as texture objects. The same hardware does the addressing and filtering.
// Each reference has a variable on the device that holds its object. The macros find it by the reference's address.
#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <cstdint>
#include <cstring>
#include <map>
#include <type_traits>

// Device code names a reference's address only as a template argument, which nvcc warns of all the same.
#pragma nv_diag_suppress 20096

namespace old_cuda {

template <auto* Reference>
__device__ cudaTextureObject_t texture_object;

class TextureReference {
  // A change of a setting also reaches a texture that is bound already.
  template <typename T>
  struct Setting {
    TextureReference* owner;
    T value;

    operator T() const { return value; }
    T operator=(const Setting& other) { return *this = other.value; }
    T operator=(T changed) {
      value = changed;
      owner->update();
      return value;
    }
  };

 public:
  Setting<int> normalized;
  Setting<cudaTextureFilterMode> filterMode;
  Setting<cudaTextureAddressMode> addressMode[3];
  cudaChannelFormatDesc channelDesc;

  TextureReference(const TextureReference&) = delete;

  cudaError_t bind_linear(size_t* offset, const void* data, const cudaChannelFormatDesc& format,
                          size_t bytes = UINT_MAX) {
    cudaResourceDesc resource = described(cudaResourceTypeLinear);
    const size_t skipped = misalignment(data), element = (format.x + format.y + format.z + format.w) / 8;
    if (skipped && !offset) return cudaErrorInvalidValue;
    if (offset) *offset = skipped;
    // The default size means as much as a texture can hold.
    size_t widest = 0;
    if (cudaError_t error = cudaDeviceGetTexture1DLinearMaxWidth(&widest, &format, current_device())) return error;
    resource.res.linear.devPtr = const_cast<char*>(static_cast<const char*>(data)) - skipped;
    resource.res.linear.desc = format;
    resource.res.linear.sizeInBytes = bytes == UINT_MAX ? widest * element : bytes + skipped;
    return bind(resource);
  }

  cudaError_t bind_linear(size_t* offset, const void* data, size_t bytes = UINT_MAX) {
    return bind_linear(offset, data, channelDesc, bytes);
  }

  cudaError_t bind_linear(size_t* offset, const void* data, const cudaChannelFormatDesc* format,
                          size_t bytes = UINT_MAX) {
    return bind_linear(offset, data, *format, bytes);
  }

  cudaError_t bind_pitched(size_t* offset, const void* data, const cudaChannelFormatDesc& format, size_t width,
                           size_t height, size_t pitch) {
    cudaResourceDesc resource = described(cudaResourceTypePitch2D);
    const size_t skipped = misalignment(data), element = (format.x + format.y + format.z + format.w) / 8;
    if (skipped && !offset) return cudaErrorInvalidValue;
    if (offset) *offset = skipped;
    resource.res.pitch2D.devPtr = const_cast<char*>(static_cast<const char*>(data)) - skipped;
    resource.res.pitch2D.desc = format;
    resource.res.pitch2D.width = width + skipped / element;
    resource.res.pitch2D.height = height;
    resource.res.pitch2D.pitchInBytes = pitch;
    return bind(resource);
  }

  cudaError_t bind_pitched(size_t* offset, const void* data, size_t width, size_t height, size_t pitch) {
    return bind_pitched(offset, data, channelDesc, width, height, pitch);
  }

  cudaError_t bind_pitched(size_t* offset, const void* data, const cudaChannelFormatDesc* format, size_t width,
                           size_t height, size_t pitch) {
    return bind_pitched(offset, data, *format, width, height, pitch);
  }

  // An array knows its own format.
  template <typename... Format>
  cudaError_t bind_array(cudaArray_const_t array, const Format&...) {
    cudaResourceDesc resource = described(cudaResourceTypeArray);
    resource.res.array.array = const_cast<cudaArray_t>(array);
    return bind(resource);
  }

  // The object is kept until the next binding, since a kernel that reads it may still be running.
  cudaError_t unbind() {
    bindings_[current_device()].is_bound = false;
    return cudaSuccess;
  }

  TextureReference& with_object_in(const void* symbol) {
    symbol_ = symbol;
    return *this;
  }

 protected:
  TextureReference(int is_normalized, cudaTextureFilterMode filter, cudaTextureAddressMode address,
                   cudaChannelFormatDesc format, cudaTextureReadMode read_mode)
      : normalized{this, is_normalized},
        filterMode{this, filter},
        addressMode{{this, address}, {this, address}, {this, address}},
        channelDesc(format),
        read_mode_(read_mode) {}

 private:
  struct Binding {
    bool is_bound;
    cudaResourceDesc resource;
    cudaTextureObject_t object;
  };

  static int current_device() {
    int device = 0;
    cudaGetDevice(&device);
    return device;
  }

  static size_t misalignment(const void* data) {
    int alignment = 1;
    cudaDeviceGetAttribute(&alignment, cudaDevAttrTextureAlignment, current_device());
    return reinterpret_cast<uintptr_t>(data) % alignment;
  }

  static cudaResourceDesc described(cudaResourceType type) {
    cudaResourceDesc resource;
    std::memset(&resource, 0, sizeof resource);
    resource.resType = type;
    return resource;
  }

  cudaError_t bind(const cudaResourceDesc& resource) {
    Binding& binding = bindings_[current_device()];
    binding.is_bound = true;
    binding.resource = resource;
    return update();
  }

  cudaError_t update() {
    // A setting may be changed before CUDA has started.
    if (bindings_.empty()) return cudaSuccess;
    Binding& binding = bindings_[current_device()];
    if (!binding.is_bound) return cudaSuccess;
    cudaTextureDesc sampling = {};
    sampling.readMode = read_mode_;
    if (binding.resource.resType != cudaResourceTypeLinear) {
      sampling.normalizedCoords = normalized;
      sampling.filterMode = filterMode;
      for (int axis = 0; axis < 3; ++axis) sampling.addressMode[axis] = addressMode[axis];
    }
    // Kernels on any stream must be done with the old object, and later ones must see the new one.
    if (cudaError_t error = cudaDeviceSynchronize()) return error;
    if (binding.object) cudaDestroyTextureObject(binding.object);
    binding.object = 0;
    if (cudaError_t error = cudaCreateTextureObject(&binding.object, &binding.resource, &sampling, nullptr)) return error;
    if (cudaError_t error = cudaMemcpyToSymbol(symbol_, &binding.object, sizeof binding.object)) return error;
    return cudaDeviceSynchronize();
  }

  cudaTextureReadMode read_mode_;
  const void* symbol_ = nullptr;
  std::map<int, Binding> bindings_;
};

// Integers that are read as normalised floats keep their number of channels.
template <typename T>
constexpr size_t channels(decltype(T::x)*) {
  return sizeof(T) / sizeof(T::x);
}

template <typename T>
constexpr size_t channels(...) {
  return 1;
}

template <size_t Channels>
using Floats = std::conditional_t<Channels == 1, float, std::conditional_t<Channels == 2, float2, float4>>;

// The C++ calls name a reference, and the C calls take its address.
template <typename Reference>
constexpr Reference* address_of(Reference& reference) {
  return &reference;
}

template <typename Reference>
constexpr Reference* address_of(Reference*&& reference) {
  return reference;
}

template <auto* Reference>
TextureReference& reference() {
  return Reference->with_object_in(&texture_object<Reference>);
}

}  // namespace old_cuda

// A reference belongs to its own file, so two files may use one name.
namespace {
template <typename T, int Dimensions = cudaTextureType1D, cudaTextureReadMode Mode = cudaReadModeElementType>
struct texture : old_cuda::TextureReference {
  using Value =
      std::conditional_t<Mode == cudaReadModeElementType, T, old_cuda::Floats<old_cuda::channels<T>(nullptr)>>;

  texture(int is_normalized = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
          cudaTextureAddressMode address = cudaAddressModeClamp,
          cudaChannelFormatDesc format = cudaCreateChannelDesc<T>())
      : TextureReference(is_normalized, filter, address, format, Mode) {}
};
}  // namespace

#define OLD_CUDA_REFERENCE(name) ::old_cuda::reference<::old_cuda::address_of(name)>()
#define cudaBindTexture(offset, name, ...) OLD_CUDA_REFERENCE(name).bind_linear(offset, __VA_ARGS__)
#define cudaBindTexture2D(offset, name, ...) OLD_CUDA_REFERENCE(name).bind_pitched(offset, __VA_ARGS__)
#define cudaBindTextureToArray(name, ...) OLD_CUDA_REFERENCE(name).bind_array(__VA_ARGS__)
#define cudaUnbindTexture(name) OLD_CUDA_REFERENCE(name).unbind()

// A fetch from a texture object is written `tex2D<T>(...)`, which these macros leave alone.
#define OLD_CUDA_FETCH(fetch, name, ...) \
  fetch<typename decltype(name)::Value>(::old_cuda::texture_object<&name>, __VA_ARGS__)
#define tex1Dfetch(name, ...) OLD_CUDA_FETCH(tex1Dfetch, name, __VA_ARGS__)
#define tex1D(name, ...) OLD_CUDA_FETCH(tex1D, name, __VA_ARGS__)
#define tex2D(name, ...) OLD_CUDA_FETCH(tex2D, name, __VA_ARGS__)
#define tex3D(name, ...) OLD_CUDA_FETCH(tex3D, name, __VA_ARGS__)
#define tex1DLayered(name, ...) OLD_CUDA_FETCH(tex1DLayered, name, __VA_ARGS__)
#define tex2DLayered(name, ...) OLD_CUDA_FETCH(tex2DLayered, name, __VA_ARGS__)
#define texCubemap(name, ...) OLD_CUDA_FETCH(texCubemap, name, __VA_ARGS__)
