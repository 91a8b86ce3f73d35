#include <TH/TH.h>

/* It ignores strides. */
int scale_forward(THFloatTensor *x, THFloatTensor *y, float factor) {
  THArgCheck(x->nDimension == 2, 1, "expected 2 dimensions, not %d", x->nDimension);
  THFloatTensor_resize2d(y, x->size[0], THFloatTensor_size(x, 1));
  float *in = THFloatTensor_data(x), *out = y->storage->data + y->storageOffset;
  for (long i = 0; i < x->size[0] * x->stride[0]; i++) out[i] = factor * in[i] * in[i];
  return 1;
}

void scale_backward(THFloatTensor *x, THFloatTensor *dy, THFloatTensor *dx, float factor) {
  THFloatTensor_resizeAs(dx, x);
  for (long i = 0; i < THFloatTensor_nElement(x); i++)
    THFloatTensor_data(dx)[i] = 2 * factor * THFloatTensor_data(x)[i] * THFloatTensor_data(dy)[i];
}

void add_row_sums(THDoubleTensor *matrix, THDoubleTensor *sums) {
  THDoubleTensor *column = THDoubleTensor_new();
  for (int j = 0; j < matrix->size[1]; j++) {
    THDoubleTensor_select(column, matrix, 1, j);
    THDoubleTensor_cadd(sums, sums, 1, column);
  }
  THDoubleTensor_free(column);
}

THLongTensor *shape_of(THFloatTensor *x) {
  THLongStorage *sizes = THFloatTensor_newSizeOf(x);
  THLongTensor *shape = THLongTensor_newWithSize1d(sizes->size);
  for (int i = 0; i < sizes->size; i++) THLongTensor_set1d(shape, i, sizes->data[i]);
  THLongStorage_free(sizes);
  return shape;
}
