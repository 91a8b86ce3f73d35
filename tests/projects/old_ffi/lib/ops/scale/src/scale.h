// y = factor * x * x
int scale_forward(THFloatTensor *x, THFloatTensor *y, float factor);
int scale_forward_cuda(THCudaTensor *x, THCudaTensor *y, float factor);
void scale_backward(THFloatTensor *x, THFloatTensor *dy, THFloatTensor *dx, float factor);
void add_row_sums(THDoubleTensor *matrix, THDoubleTensor *sums);
THLongTensor *shape_of(THFloatTensor *x);
int answer(void);
