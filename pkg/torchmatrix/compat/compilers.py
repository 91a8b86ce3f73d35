"""The host compiler for a CUDA and torch pair."""

from torchmatrix.compat import facts
from torchmatrix.compat.versions import order
from torchmatrix.errors import BadInput

# The oldest that serves is the best: old sources compile under it, and it asks the least of the user's libstdc++.
# gcc 8 is passed over because torch 1.12 refuses it with CUDA 10.2, and 12 because nvcc 12.1 trips on pybind11 with it.
_GCC_FROM_CUDA = (("0", 7), ("11.0", 9), ("11.8", 11))
_GCC_FOR_UNKNOWN_TORCH = 13


def gcc_range(cuda: str, torch: str) -> tuple[int, int | None]:
    """The lowest and highest gcc major version that both accept."""
    toolkit, release = facts.toolkits().get(cuda), facts.release_of(torch)
    lowest = max(
        toolkit.gcc_min or 0 if toolkit else 0,
        order(release.gcc_min)[0] if release and release.gcc_min else 0,
        _GCC_FROM_CUDA[0][1],
    )
    return lowest, toolkit.gcc_max if toolkit else None


def choose_gcc(cuda: str, torch: str, named: int | None = None, place: str = "") -> int:
    """The one that the user `named` at that `place`, if both take it."""
    lowest, highest = gcc_range(cuda, torch)
    if named is not None:
        if lowest <= named <= (highest or named):
            return named
        fix = f"The nearest is {lowest if named < lowest else highest}; without `gcc`, each combination has its own."
        raise BadInput(f"CUDA {cuda} with torch {torch} does not take gcc {named}", fix, place=place)
    release = facts.release_of(torch)
    if release and release.gcc_min:
        wanted = [gcc for since, gcc in _GCC_FROM_CUDA if order(cuda) >= order(since)][-1]
    else:
        wanted = _GCC_FOR_UNKNOWN_TORCH
    return min(max(wanted, lowest), highest or wanted)
