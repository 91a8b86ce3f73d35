"""`{archs.numbers}` and its like in the values of `build.env`. Other braces are text."""

import re
from collections.abc import Callable

from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.errors import closest
from torchmatrix.matrix.combination import Combination

_PLACEHOLDER = re.compile(r"(?<!\$)\{(?:(cuda|torch|python)|archs(?:\.(\w+))?(?::([^{}]*))?)\}")
_SPELLINGS: dict[str, Callable[[GpuCode], list[str]]] = {
    "torch": lambda code: code.torch_arch_list.split(";"),
    "dotted": lambda code: [arch.dotted for arch in code.sass],
    "numbers": lambda code: [arch.number for arch in code.sass],
    "sm": lambda code: names(code.sass),
    "cmake": lambda code: [arch.number + ("" if arch in code.ptx else "-real") for arch in code.sass],
    "gencode": lambda code: (
        [f"-gencode=arch=compute_{arch.number},code={arch}" for arch in code.sass]
        + [f"-gencode=arch=compute_{arch.number},code=compute_{arch.number}" for arch in code.ptx]
    ),
    "min": lambda code: [code.sass[0].number],
    "max": lambda code: [code.sass[-1].number],
}


def check_placeholders(text: str) -> str:
    for match in _PLACEHOLDER.finditer(text):
        if match[2] and match[2] not in _SPELLINGS:
            guess = closest(match[2], _SPELLINGS) or "numbers"
            raise ValueError(f"{match[0]} is not one of {', '.join(_SPELLINGS)}; write one like {{archs.{guess}}}")
    return text


def fill_placeholders(text: str, combination: Combination) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1]:
            return str(getattr(combination, match[1]))
        separator = match[3] if match[3] is not None else " " if match[2] == "gencode" else ";"
        return separator.join(_SPELLINGS[match[2] or "torch"](combination.code))

    return _PLACEHOLDER.sub(value, text)
