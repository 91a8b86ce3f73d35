"""Compiles itself when it runs, with flags from 2019."""

import ctypes

from torch.utils.cpp_extension import load

library = load("old_jit", ["kernel.cu"], extra_cuda_cflags=["-std=c++14", "-arch=sm_35"], is_python_module=False)
print(ctypes.CDLL(library).archs())
