"""One cell of the matrix."""

from dataclasses import dataclass, replace

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.compat.targets import choose_targets, nearest_possible
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.errors import BadInput


@dataclass(frozen=True)
class BaseImage:
    name: str
    """The image's name at its original registry, which is the name used in the lock."""
    reference: str
    """Where to pull it from: the name, or the same image on a mirror."""
    python: str | None
    serves: bool
    """Whether its own Python and torch are the combination's. If not, both are added to it."""


@dataclass(frozen=True)
class Combination:
    cuda: str
    torch: str
    python: str
    code: GpuCode
    dropped: tuple[tuple[Arch, str], ...]
    archs_are_named: bool
    """Whether the archs were named on this combination. If so, an impossible one is an error and is not dropped."""
    gcc: int
    image: BaseImage

    @property
    def id(self) -> str:
        return combination_id(self.cuda, self.torch, self.python)

    @property
    def versions(self) -> dict[str, str]:
        """Its versions, by the names that the rules for old code use."""
        return {"torch": self.torch, "CUDA": self.cuda, "gcc": str(self.gcc), "Python": self.python}

    @property
    def label(self) -> str:
        """The local version label of its wheels."""
        return f"{cuda_tag(self.cuda)}.torch{self.torch}"

    def with_archs(self, named: GpuCode) -> "Combination":
        """The same, for the archs that --arch names."""
        targets = choose_targets(named, self.cuda, self.torch)
        for arch, reason in targets.dropped:
            fix = f"The nearest is {nearest_possible(arch, self.cuda, self.torch)}."
            raise BadInput(f"{arch} is impossible for {self.id}: {reason}", fix, place="--arch")
        return replace(self, code=targets.code, dropped=(), archs_are_named=True)


def combination_id(cuda: str, torch: str, python: str) -> str:
    return f"{cuda_tag(cuda)}-torch{torch}-py{python.replace('.', '')}"
