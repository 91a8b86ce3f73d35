"""The archs that an nvcc command asks for, and those that it gets."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable, Sequence

from .command import take_option

_TARGET = re.compile(r"(?:sm|compute|lto)_[0-9]+[af]?")


class NoArchLeft(Exception):
    pass


@dataclass(frozen=True)
class Decision:
    targets: list[str]
    replaced: bool
    """Whether the command's own choice was overruled."""
    note: str = ""


def split_targets(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The targets asked for, and the other arguments. `native`, `all` and no flag at all ask for none."""
    generated, rest = take_option(arguments, ("-gencode", "--generate-code"))
    architectures, rest = take_option(rest, ("-arch", "--gpu-architecture"))
    codes, rest = take_option(rest, ("-code", "--gpu-code"))
    targets = _TARGET.findall(" ".join([*(re.sub(r"arch=\w+", "", value) for value in generated), *codes]))
    if not codes:
        for target in _TARGET.findall(" ".join(architectures[-1:])):
            targets += [target, target.replace("sm_", "compute_")]
    return in_order(targets), rest


def gencode_flags(targets: Iterable[str]) -> list[str]:
    return [f"-gencode=arch=compute_{target.partition('_')[2]},code={target}" for target in targets]


def decide(asked: list[str], planned: list[str], *, named: bool, keep: bool) -> Decision:
    """`named`: the user demanded the planned archs. `keep`: the command's own choice is known to be deliberate."""
    planned = in_order(planned)
    if asked == planned:
        return Decision(planned, replaced=False)
    if not asked:
        return Decision(planned, replaced=False, note="nvcc was given no arch, so the planned ones were added")
    own = " ".join(asked)
    if keep or any(target[-1] in "af" or target.startswith("lto") for target in asked):
        return Decision(asked, replaced=False, note=f"the project's own choice of {own} stays")
    floor = _number(asked[0])
    below = [] if named else [target for target in planned if _number(target) < floor]
    targets = [target for target in planned if target not in below]
    # sm_80 would have served an 8.6 card, so when it goes the project's sm_86 takes its place.
    if any(_number(target) // 10 == floor // 10 for target in below):
        targets.append(f"sm_{floor}")
    if not targets:
        raise NoArchLeft(
            f"the project compiles for sm_{floor} and up, and every planned arch is lower. Add sm_{floor} to `archs`, "
            "or name the lower one in this combination's own `archs` if you know that the source supports it"
        )
    if not any(target.startswith("compute") for target in targets):
        targets.append(f"compute_{max(map(_number, targets))}")
    note = f"the hard-coded {own} became {' '.join(in_order(targets))}"
    if below:
        note += (
            f"; {' '.join(target for target in below if target.startswith('sm'))} is left out, being below the "
            "project's lowest arch. To build it all the same, name it in this combination's own `archs`"
        )
    return Decision(in_order(targets), replaced=True, note=note)


def in_order(targets: Iterable[str]) -> list[str]:
    return sorted(set(targets), key=lambda target: (_number(target), not target.startswith("sm"), target))


def _number(target: str) -> int:
    return int(target.partition("_")[2].rstrip("af"))
