// Types shared by host and device code. No header is included, so NVRTC can compile the kernels as they are.
#pragma once

namespace tmops {

using Index = long long;

enum class Dtype { kFloat, kHalf, kBFloat16 };

// Storage only: arithmetic is in fp32. CUDA's own 16-bit types differ between toolkits, and 10.2 has no bf16.
struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

// An array whose element type is known only at run time. Kernels take one wherever a uniform branch per access is
// cheaper than compiling the whole kernel three times for each of eight architectures.
struct AnyArray {
  void* data;
  Dtype dtype;
};

// A contiguous [outer, length, inner] array, seen as outer * inner lines along its middle axis.
struct Lines {
  Index count;
  Index inner;
  int length;
};

// One image of a contiguous [N, C, H, W] array.
struct Planes {
  int channels, height, width;
};

}  // namespace tmops
