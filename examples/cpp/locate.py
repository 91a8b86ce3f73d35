"""Prints, as CMake variables, where torch and torchmatrix_ops are and how code must be compiled to match them."""

import re
import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension

import torchmatrix_ops  # importing it checks that it suits this torch

if cpp_extension.CUDA_HOME is None:
    sys.exit("No CUDA toolkit was found. Set CUDA_HOME.")
# torch states its C++ standard nowhere but in the flags that it gives to extensions.
standards = re.findall(r"-std=c\+\+(\d\d)", Path(cpp_extension.__file__).read_text(encoding="utf-8"))
variables = {
    "TORCH_DIR": Path(torch.__file__).parent,
    "OPS_DIR": Path(torchmatrix_ops.__file__).parent,
    "CUDA_HOME": cpp_extension.CUDA_HOME,
    "TORCH_CXX_STANDARD": max(standards),
    "TORCH_CXX11_ABI": int(torch.compiled_with_cxx11_abi()),
}
for name, value in variables.items():
    print(f"set({name} [==[{value}]==])")
