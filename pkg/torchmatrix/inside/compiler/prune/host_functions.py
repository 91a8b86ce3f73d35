"""The libraries' host functions that a bold attempt leaves out of the device passes.

A device pass reads the host's code only to learn which kernels it instantiates. If it cannot read that code, or misses
a kernel, the attempt fails. So it does without unlikely overloads, whose classes are slow to read. gcc gets them.
"""

from __future__ import annotations

from typing import AbstractSet, Iterator, Sequence

from .declarations import CLASS, FUNCTION, Declaration, members_of
from .tokens import WORD


class HostFunctions:
    def __init__(self, declarations: Sequence[Declaration], files: AbstractSet[str], cold: AbstractSet[str]) -> None:
        """`files` are those of torch and the C++ library, and `cold` the ones among them that the project avoids."""
        self._files = files
        defined = [each for each in declarations if each.kind == CLASS and each.body and not each.arguments]
        names = {each.name for each in defined if each.file in cold}
        self._cold_classes = names - {each.name for each in defined if each.file not in cold}

    def conditions(self, function: Declaration) -> Iterator[Sequence[str]]:
        """Yield further groups of keys, as `Conditions` does."""
        if function.kind != FUNCTION or function.file not in self._files or function.is_on_device:
            return
        if function.is_virtual and function.name and _has_table_without(function):
            yield (function.name,)
        if function.needs_no_body_to_be_declared:
            yield from ((f"={name}",) for name in self._cold_classes.intersection(WORD.findall(function.title)))


def _has_table_without(virtual: Declaration) -> bool:
    """Whether its class keeps its size without it, through a base class or a virtual destructor."""
    if "override" in virtual.head or virtual.parent is None:
        return True
    return any(each.is_virtual and not each.name for each in members_of(virtual.parent))
