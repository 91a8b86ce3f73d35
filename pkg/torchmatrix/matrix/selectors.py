"""Choosing combinations by id."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import translate

from torchmatrix.errors import BadInput, closest


@dataclass(frozen=True)
class Selection:
    """The combinations that a command is to work on. The empty one stands for the matrix's `default`."""

    selectors: Sequence[str] = ()
    everything: bool = False
    shard: str | None = None

    def among(self, ids: Sequence[str], default: Collection[str]) -> list[str]:
        if self.selectors and self.everything:
            raise BadInput("both selectors and --all were given", "Give one or the other.")
        known = dict.fromkeys(ids)
        named = {name for selector in self.selectors for name in matching(selector, known)} or default
        chosen = [name for name in ids if self.everything or name in named]
        return shard(chosen, self.shard) if self.shard else chosen


def matching(selector: str, ids: Collection[str], place: str = "") -> set[str]:
    """The ids that an id, a prefix up to a `-`, or a glob stands for. To match none is an error."""
    wanted = selector.strip().lower().removesuffix("-")
    if wanted in ids:
        return {wanted}
    glob = re.compile(f"{translate(wanted)}|{translate(wanted + '-*')}")
    if found := set(filter(glob.match, ids)):
        return found
    inside = [candidate for candidate in ids if wanted and wanted in candidate]
    guess = (f"*{wanted}*" if len(inside) > 1 else inside[0]) if inside else closest(wanted, ids)
    fix = f"Did you mean {guess!r}? " if guess else ""
    raise BadInput(f"{selector!r} matches no combination", fix + "`torchmatrix plan --all` lists them.", place=place)


def shard(ids: Sequence[str], text: str) -> list[str]:
    """Part I of N of the ids. Neighbours stay together, since they share toolkits and often whole wheels."""
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"{text!r} is not a shard", "Write I/N with I from 1 to N, like 2/4.", place="--shard")
    index, count = int(match[1]), int(match[2])
    return list(ids[-(-len(ids) * (index - 1) // count) : -(-len(ids) * index // count)])
