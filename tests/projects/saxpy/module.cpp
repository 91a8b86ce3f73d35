#include <Python.h>
#include <c10/util/Exception.h>

int launch_saxpy(float a, const float* x, float* y, int n);

static PyObject* launch(PyObject*, PyObject* arguments) {
  float a;
  unsigned long long x, y;
  int n;
  if (!PyArg_ParseTuple(arguments, "fKKi", &a, &x, &y, &n)) return nullptr;
  try {
    TORCH_CHECK(n > 0, "expected a positive length, got ", n);
    int status = launch_saxpy(a, reinterpret_cast<float*>(x), reinterpret_cast<float*>(y), n);
    TORCH_CHECK(status == 0, "CUDA error ", status);
  } catch (const c10::Error& error) {
    PyErr_SetString(PyExc_ValueError, error.what_without_backtrace());
    return nullptr;
  }
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"launch", launch, METH_VARARGS, nullptr}, {nullptr, nullptr, 0, nullptr}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__C() { return PyModule_Create(&module); }
