#include <c10/macros/Macros.h>

CAFFE2_API int exported() { return 1; }
