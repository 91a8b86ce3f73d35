/* A libcuda.so.1 that stands before the real one, and writes down which binary launched each kernel.

   Every CUDA runtime, static or shared, launches through the driver: up to 11.2 by functions that it finds with dlsym,
   and since then by those that cuGetProcAddress returns. Only these are defined here. The loader finds all the others
   in the real driver, on which this library depends. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No watched function takes more than eleven arguments, or any but integers and pointers, so one type serves all. */
typedef uintptr_t Word;
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef int (*Function)(PARAMETERS);

typedef enum { OTHER, LAUNCH, LAUNCH_EX, LOOKUP } Kind;
enum { NOT_FOUND = 500, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, FRAMES = 24, REMEMBERED = 8191, SLOTS = 8 };

static Function watched(Kind kind, Function real);

static void *in_driver(const char *name) {
  static void *driver;
  if (!driver) driver = dlopen(DRIVER, RTLD_LAZY);
  return driver ? dlsym(driver, name) : NULL;
}

static Kind kind_of(const char *name) {
  if (!strcmp(name, "cuLaunchKernel") || !strcmp(name, "cuLaunchCooperativeKernel")) return LAUNCH;
  if (!strcmp(name, "cuLaunchKernelEx")) return LAUNCH_EX;
  return strcmp(name, "cuGetProcAddress") ? OTHER : LOOKUP;
}

/* The nearest caller only: a binary that calls a torch operator is on the stack too, but that kernel is torch's. */
static const char *launcher(const Dl_info *self) {
  void *frames[FRAMES];
  int count = backtrace(frames, FRAMES);
  for (int n = 0; n < count; n++) {
    Dl_info frame;
    if (!dladdr(frames[n], &frame) || !frame.dli_fname) return NULL;
    const char *slash = strrchr(frame.dli_fname, '/');
    int is_runtime = !strncmp(slash ? slash + 1 : frame.dli_fname, "libcudart", strlen("libcudart"));
    if (frame.dli_fbase == self->dli_fbase || is_runtime) continue;
    /* The loader knows the main program only by the name that it was called by. */
    return frame.dli_fname == program_invocation_name ? "/proc/self/exe" : frame.dli_fname;
  }
  return NULL;
}

static void write_down(Word kernel) {
  static Word known[REMEMBERED];
  if (__atomic_exchange_n(&known[kernel % REMEMBERED], kernel, __ATOMIC_RELAXED) == kernel) return;
  int (*get_device)(int *) = in_driver("cuCtxGetDevice");
  int (*get_attribute)(int *, int, int) = in_driver("cuDeviceGetAttribute");
  int device = 0, major = 0, minor = 0;
  if (get_device(&device) == 0) {
    get_attribute(&major, CAPABILITY_MAJOR, device);
    get_attribute(&minor, CAPABILITY_MINOR, device);
  }
  Dl_info self;
  char binary[PATH_MAX], text[PATH_MAX + 32];
  const char *name = dladdr(known, &self) ? launcher(&self) : NULL;
  if (!name || !realpath(name, binary)) return;
  snprintf(text, sizeof text, "%s.launches", self.dli_fname);
  int log = open(text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (log < 0) return;
  if (write(log, text, snprintf(text, sizeof text, "sm_%d%d %s\n", major, minor, binary)) < 0) perror("torchmatrix");
  close(log);
}

static int call(Kind kind, Function real, PARAMETERS) {
  int error = real ? real(ARGUMENTS) : NOT_FOUND;
  if (error) return error;
  if (kind == LOOKUP) {
    Function *found = (Function *)b;
    if (*found) *found = watched(kind_of((const char *)a), *found);
  } else {
    write_down(kind == LAUNCH ? a : b);
  }
  return 0;
}

/* One name stands for several functions, by CUDA version and kind of default stream. Each gets a slot of its own. */
static Function reals[LOOKUP + 1][SLOTS];
#define EACH_SLOT(X, kind) X(kind, 0) X(kind, 1) X(kind, 2) X(kind, 3) X(kind, 4) X(kind, 5) X(kind, 6) X(kind, 7)
#define DEFINE_SLOT(kind, n) \
  static int kind##_##n(PARAMETERS) { return call(kind, reals[kind][n], ARGUMENTS); }
#define NAME_SLOT(kind, n) kind##_##n,
EACH_SLOT(DEFINE_SLOT, LAUNCH)
EACH_SLOT(DEFINE_SLOT, LAUNCH_EX)
EACH_SLOT(DEFINE_SLOT, LOOKUP)
static const Function slots[LOOKUP + 1][SLOTS] = {
    [LAUNCH] = {EACH_SLOT(NAME_SLOT, LAUNCH)},
    [LAUNCH_EX] = {EACH_SLOT(NAME_SLOT, LAUNCH_EX)},
    [LOOKUP] = {EACH_SLOT(NAME_SLOT, LOOKUP)},
};

static Function watched(Kind kind, Function real) {
  for (int n = 0; kind != OTHER && n < SLOTS; n++) {
    Function before = __sync_val_compare_and_swap(&reals[kind][n], NULL, real);
    if (!before || before == real) return slots[kind][n];
  }
  return real;
}

#define EXPORT(name, kind)                    \
  int name(PARAMETERS) {                      \
    static Function real;                     \
    if (!real) real = in_driver(#name);       \
    return call(kind, real, ARGUMENTS);       \
  }
EXPORT(cuGetProcAddress, LOOKUP)
EXPORT(cuGetProcAddress_v2, LOOKUP)
EXPORT(cuLaunchKernel, LAUNCH)
EXPORT(cuLaunchKernel_ptsz, LAUNCH)
EXPORT(cuLaunchKernelEx, LAUNCH_EX)
EXPORT(cuLaunchKernelEx_ptsz, LAUNCH_EX)
EXPORT(cuLaunchCooperativeKernel, LAUNCH)
EXPORT(cuLaunchCooperativeKernel_ptsz, LAUNCH)
