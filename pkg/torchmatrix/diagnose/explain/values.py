"""The values that a fix can use: those found in the log, and those derived from them with the bundled facts."""

import re
from collections.abc import Iterator, Mapping

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.diagnose.explain.scan import Findings, Hit

Derived = Iterator[tuple[str, str]]

_BINARY = re.compile(r"(?<![\w./+@~-])([\w./+@~-]+\.so[\d.]*): (?:undefined )?symbol")
_LIBRARY = re.compile(r"cu(?:blasLt|blas|rand|sparse|solver|fft|dnn|pti)|nvrtc|nccl")
_LIBRARY_BY_PREFIX = {"nvml": "nvidia-ml", "nvtx": "nvToolsExt", "cuda": "cudart", "cu": "cuda"}


def fix_values(hit: Hit, found: Findings) -> dict[str, str]:
    values = {name: value for group in found.context.values() for name, value in group.items()}
    values |= hit.values | hit.sign.values
    if hit.sign.min_arch:
        values["min_arch"] = str(hit.sign.min_arch)
    if binary := _BINARY.search(hit.text):
        values["binary"] = binary[1]
    for derive in (_names, _cuda_home, _versions, _toolkit_limits, _toolkits_that_serve):
        values = dict(derive(values)) | values
    return dict(_arch_edit(values, found.archs)) | values


def _names(values: Mapping[str, str]) -> Derived:
    if not (name := values.get("name")):
        return
    yield from (("api", name), ("feature", name))
    for start, (system_library, apt) in facts.system_headers().items():
        if name.startswith(start):
            yield from (("system_library", system_library), ("apt", apt))
    if name.endswith("/nvcc"):
        yield "nvcc", name
    if library := _LIBRARY.match(name):
        yield "cuda_library", library[0]
    elif prefix := next(filter(name.startswith, _LIBRARY_BY_PREFIX), None):
        yield "cuda_library", _LIBRARY_BY_PREFIX[prefix]
    # The other libraries' numbers do not follow CUDA's: libcusparse.so.12 is in both CUDA 12 and 13.
    if soname := re.match(r"lib(?:cudart|cublas(?:Lt)?|nvrtc)\.so\.(9|1\d)\b", name):
        yield "library_cuda", soname[1]


def _cuda_home(values: Mapping[str, str]) -> Derived:
    home = values.get("nvcc", "").removesuffix("/bin/nvcc") or values.get("home_flag", "").removesuffix("/include")
    if not home:
        return
    yield "cuda_home", home
    # A colon comes from appending to the variable, so the last toolkit in it is the intended one.
    if roots := [part for part in home.split(":") if "cuda" in part.lower() or ":" not in home]:
        yield "cuda_root", re.sub(r"(?:/(?:bin|nvcc|lib64|include)?)+$", "", roots[-1]) or "/usr/local/cuda"


def _versions(values: Mapping[str, str]) -> Derived:
    if tag := values.get("torch_cuda_tag"):
        yield "torch_cuda", f"{tag[:-1]}.{tag[-1]}"
    if api := values.get("driver_api"):
        yield "driver_cuda", f"{int(api) // 1000}.{int(api) % 1000 // 10}"
    if cuda := values.get("cuda"):
        yield "cuda_dashed", cuda.replace(".", "-")
    if (used := values.get("used_std")) and used < values.get("std", ""):
        yield "older_std", used


def _toolkit_limits(values: Mapping[str, str]) -> Derived:
    toolkits = facts.toolkits()
    if toolkit := toolkits.get(values.get("cuda", "")):
        yield "gcc_max", str(toolkit.gcc_max)
        yield "ptx_driver", toolkit.driver
    if runtime := values.get("needed_cuda") or values.get("torch_cuda") or values.get("cuda"):
        yield "needed_cuda", runtime
        if runtime in toolkits:
            yield "needed_driver", toolkits[runtime].driver


def _toolkits_that_serve(values: Mapping[str, str]) -> Derived:
    toolkits = facts.toolkits().values()
    if std := values.get("std"):
        yield from [("std_cuda", toolkit.cuda) for toolkit in toolkits if toolkit.cxx_max >= int(std)][:1]
    able = [kit.cuda for kit in toolkits if any(arch.number == values.get("arch") for arch in kit.archs)]
    if able:
        yield "arch_cudas", f"{able[0]} or later" if able[-1] == list(toolkits)[-1].cuda else f"{able[0]} to {able[-1]}"


def _arch_edit(values: Mapping[str, str], numbers: set[int]) -> Derived:
    if not values.get("min_arch", "").isdigit():
        return
    lowest = _arch(int(values["min_arch"]))
    archs = sorted(map(_arch, numbers))
    yield "cuda_arch_macro", f"{lowest.number}0"
    if too_old := [arch for arch in archs if arch < lowest]:
        kept = [arch for arch in archs if arch >= lowest] or [lowest]
        yield "too_old", ", ".join(map(str, too_old))
        yield "kept", f"`archs: [{', '.join(map(str, kept))}]`"
        yield "kept_list", GpuCode.of(kept, kept[-1:]).torch_arch_list


def _arch(number: int) -> Arch:
    return Arch(*divmod(number, 10))
