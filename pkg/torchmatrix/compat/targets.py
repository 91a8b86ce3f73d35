"""Which of the wished-for archs one CUDA and torch pair can serve."""

from dataclasses import dataclass
from functools import cache

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch, GpuCode


@dataclass(frozen=True)
class Targets:
    code: GpuCode
    dropped: tuple[tuple[Arch, str], ...]
    """Each arch that was left out, with the reason."""


@cache
def choose_targets(wish: GpuCode, cuda: str, torch: str) -> Targets:
    """Keep what nvcc compiles and torch runs on, and add PTX so that newer GPUs are served too."""
    reasons = {arch: obstacle(arch, cuda, torch) for arch in wish.sass}
    kept = [arch for arch, reason in reasons.items() if reason is None]
    # PTX for a suffixed arch runs on no newer GPU, so a plain one is worth more even if it is lower.
    highest = [arch for arch in kept if not arch.suffix][-1:] or kept[-1:]
    code = GpuCode.of(kept, highest + [arch for arch in wish.ptx if arch in kept])
    return Targets(code, tuple((arch, reason) for arch, reason in reasons.items() if reason))


def obstacle(arch: Arch, cuda: str, torch: str) -> str | None:
    """Why this pair cannot serve the arch. An unknown fact is no obstacle."""
    toolkit = facts.toolkits().get(cuda)
    if toolkit and arch not in toolkit.archs:
        return f"nvcc {cuda} does not compile it"
    build = facts.builds().get((torch, cuda))
    if build and build.code and not build.code.runs_on(arch):
        return f"torch {torch} for CUDA {cuda} has no kernels for it"
    release = facts.releases().get(torch)
    if release and release.accepted_archs and arch not in release.accepted_archs:
        return f"torch {torch} does not accept it in TORCH_CUDA_ARCH_LIST"
    return None


@cache
def default_wish(cuda: str, torch: str) -> GpuCode:
    """torch's own archs, else the toolkit's. Empty when neither is known."""
    build = facts.builds().get((torch, cuda))
    if build and build.code:
        return build.code
    toolkit = facts.toolkits().get(cuda)
    return GpuCode.of(arch for arch in toolkit.archs if not arch.suffix) if toolkit else GpuCode()


def nearest_possible(arch: Arch, cuda: str, torch: str) -> Arch | None:
    """The closest arch that this pair can serve."""
    known = {gpu.arch for gpu in facts.gpus() if gpu.family}
    possible = [other for other in sorted(known) if obstacle(other, cuda, torch) is None]
    return min(
        possible, key=lambda other: abs((other.major - arch.major) * 10 + other.minor - arch.minor), default=None
    )
