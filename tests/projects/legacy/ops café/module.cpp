#include <Python.h>
#include <c10/util/C++17.h>

#include "fill.h"

#ifdef __SSE4_2__
#error "this binary would not run on every processor"
#endif

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "legacy_cuda", nullptr, -1, nullptr};

PyMODINIT_FUNC PyInit_legacy_cuda() { return PyModule_Create(&module); }
