#include <texture_fetch_functions.h>

texture<float, 2, cudaReadModeElementType> image_reference;
texture<int> index_reference;

// Halfway between the pixel that an index names in row 1 and its right neighbour.
__global__ void sample_kernel(float* out) {
  out[threadIdx.x] = tex2D(image_reference, tex1Dfetch(index_reference, threadIdx.x) + 1.0f, 1.5f);
}

void sample(float* image, int width, int height, int* indices, float* out, bool is_linear) {
  cudaBindTexture(nullptr, index_reference, indices);
  image_reference.addressMode[0] = cudaAddressModeBorder;
  cudaBindTexture2D(nullptr, image_reference, image, width, height, width * sizeof(float));
  image_reference.filterMode = is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
  sample_kernel<<<1, 4>>>(out);
  cudaUnbindTexture(image_reference);
}
