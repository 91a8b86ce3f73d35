#include <THC/THC.h>

extern THCState *state;
void launch(THCState *state, THCudaTensor *x, THCudaTensor *y, float factor);

int scale_forward_cuda(THCudaTensor *x, THCudaTensor *y, float factor) {
  THCudaTensor_resizeAs(state, y, x);
  launch(state, x, y, factor);
  return 1;
}
