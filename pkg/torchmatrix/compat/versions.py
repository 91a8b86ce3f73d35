"""CUDA, torch and Python versions as people write them. Versions are text: 2.10 is never 2.1."""

import re
from collections.abc import Iterable


def order(version: str) -> tuple[int, ...]:
    """A sort key: the leading numbers of a version."""
    match = re.match(r"[0-9]+(?:\.[0-9]+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def nearest(version: str, choices: Iterable[str]) -> str:
    """The choice closest to `version`; the newer one on a tie."""

    def weight(text: str) -> int:
        major, minor, patch = (*order(text), 0, 0, 0)[:3]
        return major * 10_000 + minor * 100 + patch

    return min(choices, key=lambda choice: (abs(weight(choice) - weight(version)), -weight(choice)))


def cuda_version(text: str) -> str:
    """`cu124`, `CUDA 12.4` and `12.4.1` are all `12.4`; `13` is `13.0`."""
    bare = re.sub(r"^(?:cuda|cu|v)[ _-]?", "", text.strip().lower())
    if match := re.fullmatch(r"([0-9]{1,2})\.([0-9])(?:\.[0-9]{1,4})?|(1[0-9]|2[0-9]|9)([0-9])", bare):
        return f"{int(match[1] or match[3])}.{match[2] or match[4]}"
    if re.fullmatch(r"[12][0-9]", bare):
        return f"{bare}.0"
    raise _not_a_version(text, "CUDA", "12.4")


def torch_version(text: str) -> str:
    """`2.6.0`, a series like `2.6`, or a pre-release like `2.17.0a0`."""
    bare = re.sub(r"^(?:(?:py)?torch(?:==|[ _-])?|v)", "", text.strip().lower())
    if re.fullmatch(r"[0-9]\.[0-9]{1,2}(?:\.[0-9]{1,2}(?:(?:a|b|rc|\.dev)[0-9]{1,8})?)?", bare):
        return bare
    if "+" in bare:
        raise ValueError(f"{text!r} has a label; write {bare.partition('+')[0]!r}, since `cuda` names the build")
    raise _not_a_version(text, "torch", "2.6.0")


def python_version(text: str) -> str:
    """`py311`, `cp311` and `3.11.9` are all `3.11`."""
    bare = re.sub(r"^(?:python|py|cp|v)[ _-]?", "", text.strip().lower())
    if match := re.fullmatch(r"3\.([0-9]{1,2})(?:\.[0-9]{1,2})?|3([0-9]{1,2})", bare):
        return f"3.{int(match[1] or match[2])}"
    raise _not_a_version(text, "Python", "3.11")


def _not_a_version(text: str, kind: str, example: str) -> ValueError:
    if re.fullmatch(r"[0-9.]+(?:[, ]+[0-9.]+)+", text.strip()):
        listed = ", ".join(re.findall(r"[0-9.]+", text))
        return ValueError(f"{text!r} is not one {kind} version; write several in brackets: [{listed}]")
    return ValueError(f"{text!r} is not a {kind} version; write one like {example}")


def cuda_tag(cuda: str) -> str:
    return "cu" + cuda.replace(".", "")


def python_abi(python: str) -> str:
    """The ABI tag of the usual CPython build: not the free-threaded one."""
    return "cp" + python.replace(".", "") + "m" * (python == "3.7")


def brings_curand(torch: str) -> bool:
    """Whether pip installs cuRAND along with this torch."""
    return order(torch) < (2, 16)


def cuda_serves(own: str, other: str) -> bool:
    """Whether a binary for one CUDA finds its libraries in another. Within a major version they only grow."""
    return order(own)[0] == order(other)[0] and order(own) <= order(other)
