"""The versions of torch that a new wheel serves: the one that it was built against, or with the stable ABI a range."""

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.compat.torch_versions import FIRST_STABLE, TorchVersions
from torchmatrix.compat.versions import order
from torchmatrix.engines.steps import Steps
from torchmatrix.inside.shared.probing import StableAbiRequest
from torchmatrix.interpreter.installed import readable
from torchmatrix.pipeline.progress import Task
from torchmatrix.wheels.linkage import some_of
from torchmatrix.wheels.stable_abi import served_range, torch_symbols
from torchmatrix.wheels.wheel import Wheel


def served_versions(wheel: Wheel, torch: str, steps: Steps, task: Task) -> TorchVersions:
    stable, others = torch_symbols(wheel.binaries)
    if not stable or order(torch) < order(FIRST_STABLE):
        return TorchVersions.exactly(torch)
    added = {} if others else steps.call(StableAbiRequest(stable), task.log).added
    if others := others or [symbol for symbol in stable if symbol not in added]:
        task.log(f"beside torch's stable ABI it uses {some_of(others)}")
        task.reporter.note(f"{task.name}: it uses more than torch's stable ABI, so it serves only torch {torch}")
        return TorchVersions.exactly(torch)
    needs = readable(wheel.headers("METADATA").get_all("Requires-Dist", []))
    asked = [str(need.specifier) for need in needs if canonicalize_name(need.name) == "torch" and not need.marker]
    since = max([FIRST_STABLE, *added.values()], key=order)
    serves = served_range(SpecifierSet(",".join(asked)), torch, since, task.warn)
    if serves.is_range:
        task.reporter.note(f"{task.name}: it uses only torch's stable ABI, so its wheel serves torch {serves}")
    return serves
