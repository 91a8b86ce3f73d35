"""A GPU architecture, and which code runs on which."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SPELLING = re.compile(r"(?:(?:sm|compute|cc)[ _-]?)?([1-9][0-9]?)[._]?([0-9])([af]?)", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Arch:
    """A compute capability. Suffix `a` marks code for that capability alone, `f` for its family."""

    major: int
    minor: int
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Read `sm_86`, `SM86`, `compute_86`, `86` or `8.6`."""
        match = _SPELLING.fullmatch(text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a GPU arch")
        return cls(int(match[1]), int(match[2]), match[3].lower())

    def __str__(self) -> str:
        return f"sm_{self.number}"

    @property
    def number(self) -> str:
        return f"{self.major}{self.minor}{self.suffix}"

    @property
    def dotted(self) -> str:
        return f"{self.major}.{self.minor}{self.suffix}"

    def sass_runs_on(self, gpu: "Arch") -> bool:
        if self.suffix == "a":
            return (gpu.major, gpu.minor) == (self.major, self.minor)
        return gpu.major == self.major and gpu.minor >= self.minor

    def ptx_runs_on(self, gpu: "Arch") -> bool:
        if self.suffix:
            return self.sass_runs_on(gpu)
        return (gpu.major, gpu.minor) >= (self.major, self.minor)


@dataclass(frozen=True)
class GpuCode:
    """The archs that a binary holds, or is to hold, as machine code (SASS) and as PTX."""

    sass: tuple[Arch, ...] = ()
    ptx: tuple[Arch, ...] = ()

    @classmethod
    def of(cls, sass: Iterable[Arch], ptx: Iterable[Arch] = ()) -> "GpuCode":
        return cls(tuple(sorted(set(sass))), tuple(sorted(set(ptx))))

    def __bool__(self) -> bool:
        return bool(self.sass or self.ptx)

    def __or__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode.of(self.sass + other.sass, self.ptx + other.ptx)

    def runs_on(self, gpu: Arch) -> bool:
        return any(arch.sass_runs_on(gpu) for arch in self.sass) or any(arch.ptx_runs_on(gpu) for arch in self.ptx)

    @property
    def torch_arch_list(self) -> str:
        """The value of TORCH_CUDA_ARCH_LIST that asks for this code."""
        return ";".join(arch.dotted + ("+PTX" if arch in self.ptx else "") for arch in self.sass)

    def __str__(self) -> str:
        ptx = f"PTX {' '.join(names(self.ptx))}" if self.ptx else "no PTX"
        return f"{' '.join(names(self.sass)) or 'no machine code'} and {ptx}"


def names(archs: Iterable[Arch]) -> list[str]:
    return [str(arch) for arch in archs]
