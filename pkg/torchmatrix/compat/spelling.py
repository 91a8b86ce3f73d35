"""Archs as people write them: numbers, GPU names, family names and TORCH_CUDA_ARCH_LIST strings."""

import re
from collections.abc import Mapping
from functools import cache

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.errors import closest

# The parts of a GPU's name that never tell two archs apart: brand, form factor and memory size.
_NOISE = re.compile(r"\b(?:nvidia|geforce|tesla|pcie|sxm[0-9]?|nvl|hbm[0-9]e?|[0-9]+ ?gb|laptop|gpu|generation)\b")
# CMake writes 75-real and 86-virtual.
_PTX = re.compile(r"\s*\+\s*ptx\b|-virtual\b", re.IGNORECASE)
_REAL = re.compile(r"-real\b", re.IGNORECASE)


def read_archs(text: str) -> GpuCode:
    """Read one arch or a list of them. Those marked `+PTX` are in `ptx` too. Raises ValueError."""
    code = GpuCode()
    for item in filter(str.strip, re.split(r"[;,]", _PTX.sub("+PTX", _REAL.sub("", text)))):
        whole = _read_one(item)
        parts = [whole] if whole else [_read_one(word) for word in item.split()]
        if not all(parts):
            raise ValueError(_unknown(item, parts))
        for part in parts:
            code |= part
    if not code:
        raise ValueError("no arch is named; write one like sm_86")
    return code


def _read_one(text: str) -> GpuCode:
    name = text.strip().removesuffix("+PTX")
    try:
        archs = {Arch.parse(name)}
    except ValueError:
        archs = _named().get(_key(name), set())
    return GpuCode.of(archs, archs if "+PTX" in text else ())


def _unknown(item: str, parts: list[GpuCode]) -> str:
    word = item.split()[parts.index(GpuCode())] if any(parts) else item.strip()
    if word.lower() in ("all", "all-major", "common", "native", "auto"):
        return f"{word!r} names no arch; write the archs or GPUs, like 'sm_86', or leave them out to get torch's own"
    if re.fullmatch(r"[0-9]+\.[0-9]*", word):
        spellings = [gpu.arch.dotted for gpu in facts.gpus()]
    else:
        spellings = [gpu.name for gpu in facts.gpus()] + [str(gpu.arch) for gpu in facts.gpus()]
    guess = closest(word, spellings) or "sm_86"
    return f"{word!r} is not a GPU arch or a known GPU; write one like {guess!r}"


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", _NOISE.sub("", name.lower()))


@cache
def _named() -> Mapping[str, set[Arch]]:
    families: dict[str, set[Arch]] = {}
    short: dict[str, set[Arch]] = {}
    for gpu in facts.gpus():
        for family in {gpu.family, gpu.family.removesuffix(" Lovelace")} - {""}:
            families.setdefault(_key(family), set()).add(gpu.arch)
        model = re.sub(r"^(?:Quadro|RTX|GeForce [GR]TX)", "", gpu.name)
        for name in (gpu.name.partition("(")[0], model):
            short.setdefault(_key(name), set()).add(gpu.arch)
    unambiguous = {key: archs for key, archs in short.items() if len(archs) == 1}
    return unambiguous | families | {_key(gpu.name): {gpu.arch} for gpu in facts.gpus()}
