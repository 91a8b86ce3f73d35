"""Loads the compiled library, once it is known to suit this torch, and says which tensors it takes."""

from __future__ import annotations

import json
from pathlib import Path

import torch

from ._compatibility import Build, Torch, gpu_mismatch, torch_mismatch

_FOLDER = Path(__file__).parent


def _load() -> Build:
    try:
        facts = json.loads((_FOLDER / "_built_for.json").read_text())
    except FileNotFoundError:
        raise ImportError(
            f"{_FOLDER} holds the sources of torchmatrix_ops but no compiled library. Install a wheel, or run "
            "`pip install --no-build-isolation ./pkg/ops`, and start Python outside pkg/ops."
        ) from None
    build = Build(Torch(facts["torch"], facts["cuda"], facts["cxx11_abi"]), facts["machine_code"], facts["ptx"])
    running = Torch(str(torch.__version__), torch.version.cuda, bool(torch.compiled_with_cxx11_abi()))
    # Loading first would give an undefined symbol at best, and a crash at worst.
    mismatch = torch_mismatch(build.torch, running)
    if mismatch:
        raise ImportError(mismatch)
    torch.ops.load_library(str(_FOLDER / "libtorchmatrix_ops.so"))  # type: ignore[no-untyped-call]
    return build


_BUILD = _load()
_served: dict[torch.device, int] = {}  # and their architectures
is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def _architecture_of(device: torch.device) -> int:
    gpu = torch.cuda.get_device_properties(device)
    return int(10 * gpu.major + gpu.minor)


def runs_kernel(tensor: torch.Tensor) -> bool:
    """Whether `tensor` goes to a kernel rather than the reference. A GPU with no code raises; it never falls back."""
    if not tensor.is_cuda:
        return False
    if not is_compiling() and tensor.device not in _served:
        arch = _architecture_of(tensor.device)
        mismatch = gpu_mismatch(_BUILD, torch.cuda.get_device_name(tensor.device), arch)
        if mismatch:
            raise RuntimeError(mismatch)
        _served[tensor.device] = arch
    return True


def architecture(tensor: torch.Tensor) -> int:
    """86 for sm_86, of a tensor that `runs_kernel` has accepted."""
    return _architecture_of(tensor.device) if is_compiling() else _served[tensor.device]
