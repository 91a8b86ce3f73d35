#include <ATen/detail/CUDAHooksInterface.h>

#include <cstdio>

int main() { std::puts(at::detail::getCUDAHooks().hasCUDART() ? "CUDA is linked" : "CUDA is missing"); }
