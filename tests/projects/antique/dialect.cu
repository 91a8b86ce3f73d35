#include <thrust/pair.h>

thrust::pair<int, int> both() { return {1, 2}; }
