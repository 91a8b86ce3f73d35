#include <dlfcn.h>

__global__ void fill(int* out) { *out = 1; }

using Launch = int(void*, int, int, int, int, int, int, int, void*, void*, void*);

extern "C" int launch() {
  auto* launch_kernel = reinterpret_cast<Launch*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernel"));
  void* kernel = reinterpret_cast<void*>(fill);
  return launch_kernel ? launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, kernel) : -1;
}
