"""Whether a wheel uses only torch's stable ABI, and which versions of torch it then serves."""

import re
from collections.abc import Callable, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.wheels.binary import Binary

_STABLE = re.compile(r"(aoti_)?torch_\w+")
# Python's, NVIDIA's, and those of the system that lose their version when the linker finds them through libtorch.
_NOT_TORCHS = re.compile(
    r"_?Py\w+|(cu|nv)[A-Za-z]\w*|nccl\w+|__cuda\w+|dl[a-z]+|(pthread|shm|sem|omp|GOMP|__cxa)_\w+"
    r"|_Z(T[ISVTC])?(N[KRO]*)?(S[taodis]|9__gnu_cxx)(?!\w*(2at|3c10|5torch))\w+"
)


def torch_symbols(binaries: Sequence[Binary]) -> tuple[list[str], list[str]]:
    """What the binaries take from torch's stable ABI, and what from the rest of torch.

    libtorch also exports the libraries that it was built with, so a symbol of unknown origin counts as torch's.
    """
    own = frozenset().union(*(binary.defined for binary in binaries))
    needed = {symbol for binary in binaries for symbol, version in binary.undefined.items() if not version} - own
    torchs = {symbol for symbol in needed if not _NOT_TORCHS.fullmatch(symbol)}
    stable = set(filter(_STABLE.fullmatch, torchs))
    return sorted(stable), sorted(torchs - stable)


def is_stable(binaries: Sequence[Binary]) -> bool:
    stable, others = torch_symbols(binaries)
    return bool(stable) and not others


def served_range(asked: SpecifierSet, built: str, since: str, warn: Callable[[str], None]) -> TorchVersions:
    """What the project asks for, as far as its binaries bear that out. Their newest function came with `since`."""
    own = TorchVersions(asked)
    if built not in own or not own.is_range:
        return TorchVersions.exactly(built)
    if own.oldest and Version(own.oldest) >= Version(since):
        return own
    if own.oldest:
        warn(
            f"the project asks for {own.requirement}, but its binaries need the stable ABI of torch {since}; "
            f"its wheel serves torch from {built}, which it was built against"
        )
    limits = [str(each) for each in asked if each.operator[0] != ">"]
    return TorchVersions(SpecifierSet(",".join([f">={built}", *limits])))
