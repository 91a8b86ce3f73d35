/* A stand-in for libcuda.so.1, since no GPU can be had where these tests run. It runs no kernel. */
#include <stdio.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = CUDA, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuCtxGetDevice(int *device) { return *device = 0, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Stand-in"), 0; }
int cuDeviceGetAttribute(int *value, int key, int device) { return *value = key == 75 ? ARCH / 10 : ARCH % 10, 0; }

/* It fails as a GPU would for an empty grid, and if the last argument did not arrive. */
static int launch(void *kernel, unsigned x, unsigned y, unsigned z, unsigned a, unsigned b, unsigned c, unsigned shared,
                  void *stream, void **parameters, void **extra) {
  return !x || extra != (void **)kernel;
}
int cuLaunchKernel() __attribute__((alias("launch")));

#if CUDA >= 11030
static int look_up(const char *name, void **found) {
  *found = !strcmp(name, "cuLaunchKernel") ? (void *)launch : !strcmp(name, "cuGetProcAddress") ? (void *)look_up : 0;
  return *found ? 0 : 500;
}
int cuGetProcAddress() __attribute__((alias("look_up")));
#endif
