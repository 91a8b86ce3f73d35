"""Whether binaries fit a torch: the question for `inside.probe.linkage`, and its answer in words."""

from collections.abc import Mapping, Sequence

from torchmatrix.inside.shared.probing import BinaryNeeds, LinkageResult
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.manylinux import own_libraries

_SHOWN = 10


def binary_needs(binaries: Sequence[Binary]) -> list[BinaryNeeds]:
    """What each binary needs from outside the package. What the binaries supply for each other is left out."""
    own = own_libraries(binaries)
    defined = frozenset().union(*(binary.defined for binary in binaries))
    return [
        BinaryNeeds(
            path=binary.path,
            is_library=binary.is_library,
            libraries=sorted(_outside_libraries(binary, own, set())),
            symbols=sorted(binary.undefined.keys() - defined),
            versions={symbol: version for symbol, version in binary.undefined.items() if version},
        )
        for binary in binaries
    ]


def linkage_problems(answer: LinkageResult) -> list[str]:
    if answer.torch.version is None:
        return [f"torch cannot be imported there: {answer.torch.error}" if answer.torch.error else "torch is absent"]
    torch = f"torch {answer.torch.version}"
    problems = []
    for path, report in answer.binaries.items():
        if libraries := report.missing_libraries:
            problems.append(f"{path} needs {', '.join(libraries)}, which neither {torch} nor the system has")
        if symbols := list(report.missing_symbols.values()):
            problems.append(f"{path} needs symbols that {torch} does not have: {some_of(symbols)}")
        if versions := report.missing_versions:
            problems.append(f"{path} needs {', '.join(versions)}, which the libstdc++ beside {torch} does not have")
        if report.load_error:
            problems.append(f"{path} does not load after {torch}: {report.load_error}")
    return problems


def some_of(symbols: Sequence[str]) -> str:
    return "; ".join(symbols[:_SHOWN]) + (f"; and {len(symbols) - _SHOWN} more" if len(symbols) > _SHOWN else "")


def unloaded(answer: LinkageResult) -> list[str]:
    """A warning for each binary that could not be loaded for lack of a driver, so that it does not seem to pass."""
    return [
        f"{path} was not loaded: it needs the NVIDIA driver, and there is neither that nor its stub"
        for path, report in answer.binaries.items()
        if report.lacks_driver
    ]


def _outside_libraries(binary: Binary, own: Mapping[str, Binary], visited: set[str]) -> set[str]:
    visited.add(binary.path)
    inner = [own[name] for name in binary.needed if name in own and own[name].path not in visited]
    return {name for name in binary.needed if name not in own}.union(
        *(_outside_libraries(library, own, visited) for library in inner)
    )
