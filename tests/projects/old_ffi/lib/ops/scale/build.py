import os

import torch
from torch.utils.ffi import create_extension

assert torch.cuda.is_available()
here = os.path.dirname(os.path.realpath(__file__))
ffi = create_extension(
    "_ext.scale",
    headers=["src/scale.h"],
    sources=["src/scale.c", "src/scale_cuda.c"],
    relative_to=__file__,
    with_cuda=True,
    extra_objects=[os.path.join(here, "src", name) for name in ("kernel.cu.o", "unlisted.cu.o")],
)

if __name__ == "__main__":
    ffi.build()
