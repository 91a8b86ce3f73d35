#include <cuda/std/array>
#include <cstdio>

int array_size() { return cuda::std::array<int, 7>().size(); }
