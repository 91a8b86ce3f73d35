"""Give each part of a recipe its pins: from the lock where it has them, else by resolving."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import fingerprint
from torchmatrix.files.versioned import Record, read_record, write_record
from torchmatrix.host import network
from torchmatrix.host.cache import cached_folder
from torchmatrix.matrix.lockfile import Lock, PackageSet, Pins, read_lock
from torchmatrix.packages.recipe import CondaRequest, PypiRequest, Recipe, RedistRequest, Request, set_name


def with_locked_pins(recipe: Recipe, lock: Lock, lock_path: Path) -> Recipe:
    """Add the lock's pins to a recipe, and raise if they are stale.

    A part that the lock lacks stays unpinned, unless the lock is older than that part, which then gets bundled pins.
    """
    combination = recipe.combination
    pins = {}
    for part, request in recipe.requests.items():
        if locked := locked_set(lock, combination.id, part):
            if locked.request != request.lines:
                changed = sorted(set(locked.request) ^ set(request.lines))
                cause = f"the lock is stale: {part} of {combination.id} differs in {'; '.join(changed)}"
                raise BadInput(cause, "Run `torchmatrix lock`; it keeps the pins that still fit.", place=str(lock_path))
            pins[part] = locked.packages
        elif combination.id in lock.combinations and (shipped := _added_parts().get(set_name(part, request))):
            pins[part] = shipped.packages
    return replace(recipe, pins=pins, digest=lock.images.get(combination.image.name))


@cache
def _added_parts() -> Mapping[str, PackageSet]:
    """Pins for the parts that the toolchain gained after the first release, so that older locks stay complete."""
    return read_lock(Path(__file__).with_name("added_parts.lock")).sets


def locked_set(lock: Lock, combination_id: str, part: str) -> PackageSet | None:
    return lock.sets.get(lock.combinations.get(combination_id, {}).get(part, ""))


def with_resolved_pins(recipe: Recipe, requests: Mapping[str, Request]) -> Recipe:
    """Pin these parts. What is resolved is remembered, so that an unlocked project keeps its environment."""
    pins: dict[str, Pins] = {}
    for part, request in requests.items():
        pins[part] = recipe.pins[part] if part in recipe.pins else remembered_pins(request, pins)
    return replace(recipe, pins=pins)


class _Remembered(Record):
    version: int = 1
    packages: Pins


def remembered_pins(request: Request, others: Mapping[str, Pins]) -> Pins:
    def fill(folder: Path) -> None:
        write_record(folder / "pins.json", _Remembered(packages=resolve(request, {}, others)))

    agreed = others["tools"] if isinstance(request, PypiRequest) and request.agrees_with else None
    # A manifest's hashes are remembered only for the server that gave them.
    server = [network.cuda_redist()] if isinstance(request, RedistRequest) else []
    name = fingerprint([request.lines, agreed, *server])[:20]
    folder = cached_folder("resolved", name, fill)
    try:
        return read_record(folder / "pins.json", _Remembered, "").packages
    except BadInput:
        fill(folder)
        return read_record(folder / "pins.json", _Remembered, "Run `torchmatrix clean --all`.").packages


def resolve(request: Request, preferred: Pins, others: Mapping[str, Pins]) -> Pins:
    from torchmatrix.packages.conda import resolve_conda
    from torchmatrix.packages.pypi import resolve_pypi
    from torchmatrix.packages.redist import resolve_redist

    if isinstance(request, RedistRequest):
        return resolve_redist(request)
    if isinstance(request, CondaRequest):
        return resolve_conda(request, preferred)
    return resolve_pypi(request, preferred, others["tools"] if request.agrees_with else {})
