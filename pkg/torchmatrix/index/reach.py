"""The torch builds and the Pythons that a published wheel is offered to."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from packaging.tags import Tag

from torchmatrix.compat import facts
from torchmatrix.compat.versions import cuda_serves, nearest, order
from torchmatrix.index.record import Published, pair_folder
from torchmatrix.wheels.tags import admits, allows

_ID = re.compile(r"cu([0-9]+)([0-9])-torch([0-9]+\.[0-9]+\.[0-9]+)-py[0-9]+")


class Pair(NamedTuple):
    cuda: str
    torch: str

    @property
    def folder(self) -> str:
        return pair_folder(self.cuda, self.torch)


class Reach:
    """A wheel for torch's stable ABI has no last version, so it is offered to each one that is known to exist."""

    def __init__(self, wheels: Collection[Published]) -> None:
        # The wheels and their test runs tell of releases that are newer than the bundled facts.
        built = {Pair(wheel.cuda, wheel.torch) for wheel in wheels}
        tested = {pair for wheel in wheels if wheel.torch_range for pair in tested_under(wheel)}
        self._existing = sorted({Pair(cuda, torch) for torch, cuda in facts.builds()} | built | tested)
        self._served: dict[object, list[Pair]] = {}

    def pairs(self, wheel: Published) -> list[Pair]:
        """The pairs that the wheel serves, its own first."""
        own = Pair(wheel.cuda, wheel.torch)
        if not wheel.torch_range:
            return [own]
        if (key := (own, wheel.torch_range)) not in self._served:
            self._served[key] = [own, *(pair for pair in self._existing if pair != own and _serves(wheel, pair))]
        return self._served[key]


def tested_under(wheel: Published) -> set[Pair]:
    matches = (_ID.fullmatch(run.id) for run in wheel.runs if run.status == "passed")
    return {Pair(f"{match[1]}.{match[2]}", match[3]) for match in matches if match}


def pythons(wheel: Published, torch: str) -> list[str]:
    """The Python versions that the wheel's tags allow and that torch supports."""
    built = wheel.pythons if torch == wheel.torch else []
    return sorted({*built, *_admitted(wheel.tags, wheel.requires_python, torch)}, key=order)


def _serves(wheel: Published, pair: Pair) -> bool:
    return pair.torch in wheel.serves and cuda_serves(wheel.cuda, pair.cuda)


@cache
def _admitted(tags: frozenset[Tag], requires_python: str, torch: str) -> list[str]:
    release = facts.release_of(torch)
    oldest = (release or facts.releases()[nearest(torch, facts.releases())]).python_min
    # Where torch's newest Python is unknown, it is at least the newest of any release, or the one in the tags.
    known = [each.python_max for each in facts.releases().values() if each.python_max]
    tagged = [f"3.{tag.interpreter[3:]}" for tag in tags if re.fullmatch(r"cp3[0-9]{1,2}", tag.interpreter)]
    newest = release.python_max if release and release.python_max else max([*known, *tagged], key=order)
    return [each for each in _span(oldest, newest) if admits(tags, each) and allows(requires_python, each)]


def _span(oldest: str, newest: str) -> Iterable[str]:
    return (f"3.{minor}" for minor in range(order(oldest)[1], order(newest)[1] + 1))
