import torch  # noqa: F401

from saxpy import _C


def saxpy_(a, x, y):
    _C.launch(a, x.data_ptr(), y.data_ptr(), x.numel())
    return y
