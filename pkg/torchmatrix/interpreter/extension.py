"""A compiled extension, in a wheel or installed, as its files describe it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.message import Message
from email.parser import HeaderParser
from functools import reduce
from importlib.metadata import Distribution
from operator import or_
from pathlib import Path

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchmatrix.compat.arch import GpuCode
from torchmatrix.errors import BadInput, closest
from torchmatrix.inside.shared.probing import ImportRequest
from torchmatrix.interpreter.installed import installed_distributions
from torchmatrix.interpreter.probe import Interpreter, ask
from torchmatrix.wheels.binary import Binary, read_binary
from torchmatrix.wheels.merged import Merged, MergedBuild, merged_in, read_merged
from torchmatrix.wheels.wheel import Wheel

_LIBRARY = re.compile(r"\.so(\.[0-9]+)*$")


@dataclass(frozen=True)
class Extension:
    name: str
    binaries: Sequence[Binary]
    metadata: Message = field(default_factory=Message)
    tags: frozenset[Tag] = frozenset()
    places: Mapping[str, Path] = field(default_factory=dict)
    """Where each binary is, or would be, installed."""
    damaged: Sequence[str] = ()
    merged: Merged | None = None
    build: MergedBuild | None = None
    """The build of a merged wheel that this interpreter would import. `binaries` are then only its own."""

    @property
    def code(self) -> GpuCode:
        return reduce(or_, (binary.code for binary in self.binaries), GpuCode())

    @property
    def cuda(self) -> str | None:
        """The CUDA version in its version's label, in the usual spellings: +cu124.torch2.6.0, +pt24cu121."""
        if self.build:
            return self.build.cuda
        match = re.search(r"\+.*?cu(?:da)?([0-9]{2})([0-9])(?![0-9])", self.metadata.get("Version", ""))
        return f"{match[1]}.{match[2]}" if match else None


def wheel_extension(wheel: Wheel, interpreter: Interpreter) -> Extension:
    name, _, _, tags = parse_wheel_filename(wheel.file_name)
    places = {binary.path: Path(interpreter.target, binary.path) for binary in wheel.binaries}
    whole = Extension(name, wheel.binaries, wheel.headers("METADATA"), tags, places)
    return _as_imported(whole, merged_in(wheel), interpreter)


def installed_extension(name: str, interpreter: Interpreter) -> Extension:
    """Find an extension by its package or module name. Editable installs and plain folders on the path count."""
    known = installed_distributions(interpreter)
    module = name.partition(".")[0].replace("-", "_")
    owner = known.get(canonicalize_name(name)) or next((d for d in known.values() if module in _modules(d)), None)
    listed = (owner.files or []) if owner else []
    files = {str(file): Path(str(file.locate())) for file in listed if _LIBRARY.search(file.name)}
    if not files:
        modules = sorted(filter(str.isidentifier, {module, *(_modules(owner) if owner else ())}))
        answer = ask(Path(interpreter.executable), ImportRequest(modules, find_only=True))
        places = [Path(place) for found in answer.places.values() for place in found]
        if owner is None and not places:
            guess = closest(name, known)
            fix = f"Did you mean {guess}? Or name another --python." if guess else "Name another --python."
            raise BadInput(f"{name} is not installed", fix, place=interpreter.executable)
        inside = [(place, file) for place in places for file in [place, *sorted(place.rglob("*.so*"))]]
        files = {str(file.relative_to(place.parent)): file for place, file in inside if _LIBRARY.search(file.name)}
    binaries, damaged = [], []
    for path, file in files.items():
        try:
            binaries.append(read_binary(file, path))
        except (OSError, ValueError) as error:
            damaged.append(f"{path}: {getattr(error, 'strerror', error)}")
    metadata, facts = (_headers(owner, "METADATA", "PKG-INFO"), _headers(owner, "WHEEL"))
    tags = frozenset(
        tag for text in facts.get_all("Tag", []) if text.count("-") == 2 for tag in parse_tag(text.strip())
    )
    located = {str(file): file for file in listed}
    merged = read_merged(located, lambda path: Path(str(located[path].locate())))
    return _as_imported(
        Extension(name, list(filter(None, binaries)), metadata, tags, files, damaged), merged, interpreter
    )


def _as_imported(whole: Extension, merged: Merged | None, interpreter: Interpreter) -> Extension:
    if merged is None:
        return whole
    build = merged.build_for(interpreter.torch_build) if interpreter.torch_build else None
    return replace(
        whole, binaries=merged.binaries_of(build, whole.binaries) if build else [], merged=merged, build=build
    )


def _modules(distribution: Distribution) -> set[str]:
    if declared := distribution.read_text("top_level.txt"):
        return set(declared.split())
    lines = (distribution.read_text("RECORD") or "").splitlines()
    return {match[0] for line in lines if (match := re.match(r"\w+(?=/|\.py,|\.[\w.-]*so,)", line))} - {"__pycache__"}


def _headers(distribution: Distribution | None, *names: str) -> Message:
    texts = map(distribution.read_text, names) if distribution else ()
    return HeaderParser().parsestr(next(filter(None, texts), ""))
