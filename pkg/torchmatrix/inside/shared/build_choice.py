"""Which build of a merged wheel suits a torch. The wheel carries this file, and `doctor` asks it too."""

from __future__ import annotations

import operator
import re
from typing import Any, Mapping, NamedTuple, Sequence

Build = Mapping[str, Any]

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Torch(NamedTuple):
    release: str
    cuda: str | None
    cxx11_abi: bool

    def __str__(self) -> str:
        return f"torch {self.release} " + (f"with CUDA {self.cuda}" if self.cuda else "without CUDA")


def choose_build(builds: Sequence[Build], torch: Torch) -> Build | None:
    """Of those that fit, the nearest CUDA wins, an older before a newer; and then the nearest torch likewise."""

    def merit(build: Build) -> tuple[object, ...]:
        ahead = _numbers(build["cuda"])[1] - _numbers(torch.cuda or "")[1]
        against = _numbers(build["torch"])
        is_older = against <= _numbers(torch.release)
        return ahead <= 0, -abs(ahead), is_older, [number if is_older else -number for number in against]

    return max((build for build in builds if _fits(build, torch)), key=merit, default=None)


def _fits(build: Build, torch: Torch) -> bool:
    if not (_numbers(build["cuda"])[0] == _numbers(torch.cuda)[0] if torch.cuda else build["has_cpu_binary"]):
        return False
    if build["torch_range"]:
        return in_range(torch.release, build["torch_range"])
    return (build["torch"], build["cxx11_abi"]) == (torch.release, torch.cxx11_abi)


def in_range(version: str, specifiers: str) -> bool:
    """As in PEP 440, but that a pre-release counts as its release. `packaging` need not be installed."""
    return all(_meets(version, *clause) for clause in re.findall(r"([<>=!~]+)\s*([^,\s]+)", specifiers))


def _meets(version: str, sign: str, bound: str) -> bool:
    ours, theirs = _numbers(version), _numbers(bound)
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](ours, theirs))
    stated = len(_stated(bound))
    if sign == "~=":
        return ours >= theirs and ours[: stated - 1] == theirs[: stated - 1]
    is_equal = ours[:stated] == theirs[:stated] if bound.endswith("*") else ours == theirs
    return is_equal != (sign == "!=")


def _numbers(version: str) -> list[int]:
    return [*_stated(version), 0, 0, 0, 0][:4]


def _stated(version: str) -> list[int]:
    match = re.match(r"[0-9]+(?:\.[0-9]+)*", version)
    return [int(part) for part in match.group().split(".")] if match else []


def none_fits(merged: Mapping[str, Any], torch: Torch) -> tuple[str, list[str]]:
    """What the wheel has, and the ways on."""
    builds, abi = merged["builds"], ""
    if any(_fits(build, torch._replace(cxx11_abi=not torch.cxx11_abi)) for build in builds):
        abi = f" and _GLIBCXX_USE_CXX11_ABI={torch.cxx11_abi:d}"
    nearest = max(reversed(builds), key=lambda build: build["torch"] == torch.release)
    # To pip, another build of the same release is already what was asked for.
    change = nearest["install_torch"] + " --force-reinstall" * (nearest["torch"] == torch.release)
    held = ", ".join(f"torch {build['torch_range'] or build['torch']} with CUDA {build['cuda']}" for build in builds)
    return f"{merged['name']} {merged['release']} has no build for {torch}{abi}. It has builds for {held}.", [
        f"Look for a newer release: `pip install --upgrade {merged['name']}`.",
        f"Or change torch: `{change}`.",
        f"Or build it for this torch: `{merged['install_from_source']}`.",
    ]
