"""Find code that relies on the threads of a warp running in lockstep, as they did before Volta."""

from __future__ import annotations

import re

UNSYNCHRONISED = re.compile(r"\b__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)\s*\(")
SYNCHRONISED = re.compile(r"\b__(?:syncwarp|(?:shfl\w*|ballot|any|all)_sync)\b")

_VOLATILE = re.compile(r"\bvolatile\b(?!\s*\()[^;,(){}=\[]*?(\w+)\s*[,)=;\[]")


def volatile_shared(code: str) -> re.Match[str] | None:
    """The weak sign: volatile data in a file that has shared memory."""
    return _VOLATILE.search(code) if "__shared__" in code else None


def unsynchronised_exchange(code: str) -> re.Match[str] | None:
    """The strong sign: a volatile array is updated from another thread's element, and no barrier follows."""
    for name in dict.fromkeys(_VOLATILE.findall(code)):
        element = rf"\b{name}\s*\[[^\];]*"
        update = re.compile(rf"{element}\]\s*[-+*|&]?=(?!=)[^;]*{element}[-+^][^;]*;")
        for match in update.finditer(code):
            # The barrier may stand after a statement or two that step the loop, but not after the next update.
            following = ";".join(code[match.end() : match.end() + 500].split(";")[:3])
            if "__syncthreads" not in update.split(following)[0]:
                return match
    return None
