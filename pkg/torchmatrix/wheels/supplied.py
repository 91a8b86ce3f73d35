"""The libraries that come with torch or the driver. A wheel may need them, and must not bundle them."""

import re
from collections.abc import Iterable, Iterator

from torchmatrix.compat.versions import brings_curand, order

_TORCH = re.compile(r"lib(torch(_(cpu|cuda\w*|python|global_deps|nvshmem))?|c10(_cuda)?|caffe2\w*|shm)")
_DRIVER = ("libcuda", "libnvidia-ml")
# The folder under site-packages/nvidia that has each, up to CUDA 12. From 13 they share one.
_CUDA = {
    "libcublas": "cublas",
    "libcublasLt": "cublas",
    "libcudart": "cuda_runtime",
    "libcufft": "cufft",
    "libcupti": "cuda_cupti",
    "libcurand": "curand",
    "libcusolver": "cusolver",
    "libcusparse": "cusparse",
    "libnvJitLink": "nvjitlink",
    "libnvToolsExt": "nvtx",
    "libnvrtc": "cuda_nvrtc",
}
_APART = {"libcudnn": "nvidia/cudnn/lib", "libnccl": "nvidia/nccl/lib", "libgomp": "torch/lib"}


def is_supplied(file_name: str) -> bool:
    return _stem(file_name) in _DRIVER or supplying_folder(file_name, "12") is not None


def is_torch_library(file_name: str) -> bool:
    return _TORCH.fullmatch(_stem(file_name)) is not None


def is_of_cuda(file_name: str) -> bool:
    """Whether it is one of those that a torch without CUDA lacks."""
    return "_cuda" in file_name if is_torch_library(file_name) else is_supplied(file_name) and "gomp" not in file_name


def supplying_folder(file_name: str, cuda: str) -> str | None:
    """The folder in which pip installs this library, relative to site-packages."""
    stem = _stem(file_name)
    if is_torch_library(file_name):
        return "torch/lib"
    if stem in _CUDA:
        major = int(cuda.partition(".")[0])
        return f"nvidia/cu{major}/lib" if major >= 13 else f"nvidia/{_CUDA[stem]}/lib"
    return _APART.get(stem)


def supply_warnings(needed: Iterable[str], torch: str, cuda: str) -> Iterator[str]:
    """Before 2.2, PyTorch's own wheels hold a few of NVIDIA's libraries, and have the others linked in statically.

    Those few have a hash in their file names but keep their sonames, so they serve once torch has been imported.
    """
    held = {"libcudart", "libgomp", "libnvToolsExt", "libnvrtc"}
    if order(torch) >= (2, 2):
        held = (_CUDA.keys() | _APART.keys()) - (set() if brings_curand(torch) else {"libcurand"})
    elif order(torch) >= (1, 12):
        held |= {"libcublas", "libcublasLt", *(["libcudnn"] if order(cuda) >= (11, 0) else [])}
    if lacking := sorted({name for name in needed if _stem(name) in (_CUDA.keys() | _APART.keys()) - held}):
        yield (
            f"the wheel needs {', '.join(lacking)}, which not every pip install of torch {torch} brings: "
            "link it statically, or tell users to install it"
        )


def _stem(file_name: str) -> str:
    """A library's name without `.so`, its version, and the hash that auditwheel adds to what it bundles."""
    return re.sub(r"(-[0-9a-f]{8})*\.so(\.[0-9]+)*$", "", file_name.rpartition("/")[2])
