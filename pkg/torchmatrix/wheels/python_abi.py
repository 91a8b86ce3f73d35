"""Whether a wheel's binaries work under the Pythons that a tag promises."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from packaging.tags import Tag

from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.linkage import some_of
from torchmatrix.wheels.tags import abi_tag

# Python imports `NAME.cpython-311-x86_64-linux-gnu.so` only if that is its own ABI.
_MODULE = re.compile(r"(.*?)(?:\.(cpython-[0-9]+[a-z]*)[^./]*|\.abi3)?\.so")
_OF_ONE_PYTHON = re.compile(r"libtorch_python\.so|libpython3\.[0-9]")


def tag_problems(tag: Tag, binaries: Sequence[Binary]) -> Iterator[str]:
    users = [binary for binary in binaries if binary.uses_python]
    if tag.abi == "none" and tag.interpreter.startswith("py"):
        yield from (f"the wheel is tagged for any Python, but {each.path} uses Python's C API" for each in users)
        return
    untrue = f"the tag {tag.interpreter}-{tag.abi} is not true"
    for modules in _modules(users).values():
        if not any(_serves(abi, tag) for abi in modules):
            yield from (f"{untrue}: only {abi} imports {module.path}" for abi, module in modules.items())
    if tag.abi == "abi3":
        for binary in users:
            if needs := _beyond_stable_abi(binary, tag.interpreter, binaries):
                yield f"{untrue}: {binary.path} needs more than that Python's stable ABI: {some_of(needs)}"


def _modules(binaries: Sequence[Binary]) -> dict[str, dict[str, Binary]]:
    """Each extension module's files, by the ABI in their names. A wheel may hold one for each of several Pythons."""
    modules: dict[str, dict[str, Binary]] = defaultdict(dict)
    for binary in binaries:
        if (match := _MODULE.fullmatch(binary.path)) and any(name.startswith("PyInit") for name in binary.defined):
            modules[match[1]][abi_tag(match[2] or "")] = binary
    return modules


def _serves(abi: str, tag: Tag) -> bool:
    return abi in ("", tag.abi) or (tag.abi == "none" and abi.rstrip("m") == tag.interpreter)


def _beyond_stable_abi(binary: Binary, interpreter: str, binaries: Sequence[Binary]) -> list[str]:
    from abi3info import DATAS, FUNCTIONS

    minor = int(interpreter[3:]) if interpreter[3:].isdigit() else 2
    stable = {symbol.name for symbol, item in (*FUNCTIONS.items(), *DATAS.items()) if item.added.minor <= minor}
    known = stable.union(*(each.defined for each in binaries))
    return [*filter(_OF_ONE_PYTHON.match, binary.needed), *(s for s in binary.python_symbols if s not in known)]
