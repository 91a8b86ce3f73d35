"""The archs that an nvcc command asks for, and those that it gets."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Collection, Iterable, Sequence

from ...shared.targets import in_order, number
from ..call import flags
from ..call.command import Command

VOLTA = 70

_TARGET = re.compile(r"(?:sm|compute|lto)_[0-9]+[af]?")


@dataclass(frozen=True)
class Request:
    targets: list[str]
    """The code that nvcc would make. `native`, `all` and no flag at all ask for none."""
    is_deliberate: bool = False
    """Whether other archs, or the same ones asked for in the usual way, would change what the code does."""
    wildcard: str = ""
    wants_lockstep: bool = False
    """Whether it has Volta or later made from an older arch's PTX, which keeps the threads of a warp in lockstep."""


@dataclass(frozen=True)
class Decision:
    targets: list[str]
    note: str = ""
    overruled: bool = False
    """Whether the command's own choice was taken for a leftover."""
    refusal: str = ""
    """Why nothing planned can be built, unless the choice turns out to be this file's alone."""
    virtual: int = 0
    """The arch whose PTX Volta and later are made from, if not their own."""

    @property
    def flags(self) -> list[str]:
        return gencode_flags(self.targets, self.virtual)


def read_request(arguments: Sequence[str]) -> tuple[Request, list[str]]:
    """What nvcc's arguments ask for, and the other arguments."""
    command = Command("nvcc", arguments)
    generated, codes = command.values(flags.GENERATE_CODE), command.values(flags.CODE)
    architecture = command.value(flags.ARCHITECTURE)
    rest = command.without(flags.GENERATE_CODE, flags.CODE, flags.ARCHITECTURE).arguments
    pairs = [
        (virtual, code)
        for value in generated
        for virtual in re.findall(r"arch=(\w+)", value)
        for code in _TARGET.findall(re.sub(r"arch=\w+", "", value))
    ]
    if codes:
        pairs += [(architecture, code) for code in _TARGET.findall(" ".join(codes))]
    elif _TARGET.fullmatch(architecture):
        virtual = architecture.replace("sm_", "compute_")
        pairs += [(virtual, architecture), (virtual, virtual), (virtual.rstrip("af"), virtual.rstrip("af"))]
    pairs = [(virtual, code) for virtual, code in pairs if _TARGET.fullmatch(virtual)]
    targets = in_order(code.rstrip("af") + (_suffix(code) or _suffix(virtual)) for virtual, code in pairs)
    wants_lockstep = any(number(virtual) < VOLTA <= number(code) for virtual, code in pairs)
    is_special = any(_suffix(target) or target.startswith("lto") for target in targets) or command.has(flags.DEVICE_LTO)
    wildcard = "" if _TARGET.match(architecture) else architecture
    return Request(targets, (is_special or wants_lockstep) and bool(targets), wildcard, wants_lockstep), rest


def gencode_flags(targets: Iterable[str], virtual: int = 0) -> list[str]:
    def source(target: str) -> str:
        return str(virtual) if virtual and number(target) >= VOLTA else target.partition("_")[2]

    return [f"-gencode=arch=compute_{source(target)},code={target}" for target in targets]


def decide(request: Request, planned: list[str], *, named: bool, keep: bool, known: Collection[int] = ()) -> Decision:
    """`named`: the user demanded the planned archs. `keep`: different files ask for different archs.

    `known` holds the numbers that this nvcc compiles, if it can list them.
    """
    asked, planned = request.targets, in_order(planned)
    if asked == planned:
        return Decision(planned)
    if not asked:
        own = f"-arch={request.wildcard} became" if request.wildcard else "nvcc was given no arch, so it got"
        return Decision(planned, f"{own} {' '.join(planned)}")
    possible = [target for target in asked if not known or number(target) in known]
    is_obsolete = bool(known) and number(asked[-1]) < min(known)
    # A file that would run on no planned arch, all of them newer, is not one of a set that serves them between them.
    is_left_behind = all(
        target.startswith("sm_") and number(target) // 10 < number(planned[0]) // 10 for target in asked
    )
    if ((keep and not is_left_behind) or request.is_deliberate) and not is_obsolete:
        kept = possible or asked
        note = f"the project's own choice of {' '.join(kept)} stays"
        lost = " ".join(target for target in asked if target not in kept)
        return Decision(kept, note + (f", without {lost}, which this nvcc does not compile" if lost else ""))
    floor = number(asked[0])
    below = [] if named else [target for target in planned if number(target) < floor]
    targets = [target for target in planned if target not in below]
    if not targets:
        refusal = f"the project compiles for sm_{floor} and up, and every planned arch is lower"
        return Decision(asked, refusal, overruled=True, refusal=refusal)
    # sm_80 would have served an 8.6 card, so when it goes the project's sm_86 takes its place.
    if any(number(target) // 10 == floor // 10 for target in below) and (not known or floor in known):
        targets.append(f"sm_{floor}")
    if not any(target.startswith("compute") for target in targets):
        targets.append(f"compute_{max(map(number, targets))}")
    note = f"the hard-coded {' '.join(asked)} became {' '.join(in_order(targets))}"
    if below:
        note += (
            f"; {' '.join(target for target in below if target.startswith('sm'))} is left out, being below the "
            "project's lowest arch. To build it all the same, name it in this combination's own `archs`, or in --arch"
        )
    return Decision(in_order(targets), note, overruled=not is_obsolete and not keep)


def after_device_link(targets: Iterable[str]) -> list[str]:
    """nvlink leaves machine code alone."""
    return in_order(target.replace("lto_", "sm_") for target in targets if not target.startswith("compute"))


def _suffix(target: str) -> str:
    return target[-1] if target[-1] in "af" else ""
