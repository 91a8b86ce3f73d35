"""Join labelled wheels into one without a label, which holds each as a whole tree and chooses among them at import."""

import ast
import json
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchmatrix.compat.versions import order
from torchmatrix.errors import CheckFailed
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.versioned import write_record
from torchmatrix.wheels.label import PROVENANCE
from torchmatrix.wheels.layout import Root, installed_path, is_in_site, packages_among, root_of
from torchmatrix.wheels.manylinux import claimed_glibc
from torchmatrix.wheels.merged import MANIFEST, Merged, MergedBuild
from torchmatrix.wheels.torch_check import start_up_files
from torchmatrix.wheels.wheel import Wheel

_RUNTIME = {"build_loader.py": "__init__.py", "build_choice.py": "build_choice.py"}
_STUB = """\
# Written by torchmatrix. The real code is in {folder}/, once for each build.
__import__("{folder}").load(globals())
"""
_AGREE = "Make the builds agree with a patch in `build.patches`, or select only some of them."


@dataclass(frozen=True)
class Part:
    """One labelled wheel, unpacked."""

    build: MergedBuild
    wheel: Wheel

    @cached_property
    def code(self) -> dict[str, Path]:
        """Its files for site-packages, by their paths there. The choice of a build replaces the check of torch."""
        kept = (path for path in self.wheel.files() if is_in_site(path) and path not in start_up_files(self.wheel))
        return {installed_path(path): self.wheel.root / path for path in kept}

    @cached_property
    def roots(self) -> dict[str, Root | None]:
        packages = packages_among(self.code)
        return {path: root_of(path, packages) for path in self.code}

    @property
    def binaries(self) -> set[str]:
        return {installed_path(binary.path) for binary in self.wheel.binaries}

    @property
    def unchosen(self) -> dict[str, str]:
        """The hash of each file that is used without an import: scripts, headers, entry points and .pth files."""
        wheel = self.wheel
        found = {path: file for path, file in self.code.items() if _is_hook(path)}
        for path in wheel.files():
            top, _, inner = path.partition("/")
            if not is_in_site(path) and (top != wheel.dist_info.name or inner == "entry_points.txt"):
                found[inner] = wheel.root / path
        return {path: file_sha256(file) for path, file in found.items()}

    @property
    def requirements(self) -> list[str]:
        texts = self.wheel.headers("METADATA").get_all("Requires-Dist", [])
        return [text for text in texts if canonicalize_name(Requirement(text).name) != "torch"]


def merge_wheels(
    parts: Sequence[Part], tags: frozenset[Tag], install_from_source: str, root: Path, warn: Callable[[str], None]
) -> Wheel:
    """Lay the merged wheel out in `root`. The last part gives the metadata, and `tags` the Pythons."""
    _check_agreement(parts)
    newest, names = parts[-1], [parse_wheel_filename(part.wheel.file_name) for part in parts]
    roots = {each.name: each for part in parts for each in part.roots.values() if each}
    if not roots:
        raise CheckFailed("it has no package or module, so nothing could choose a build", "Publish it in an index.")
    compiled = {each.name for part in parts for path in part.binaries if (each := part.roots.get(path))}
    merged = Merged(
        name=names[-1][0],
        release=names[-1][1].public,
        install_from_source=install_from_source,
        modules=sorted(roots),
        compiled=sorted(compiled),
        builds=[part.build for part in parts],
    )
    _add_builds(parts, merged, root / merged.folder)
    _add_shared(parts, root)
    for each in roots.values():
        stub = f"{each.path}/__init__.py" if each.is_package else f"{each.path}.py"
        _write(root / stub, _STUB.format(folder=merged.folder).encode())
    for path, content in _type_stubs(newest):
        _write(root / path, content)
    wheel = Wheel(newest.wheel.file_name, root)
    wheel.set_headers("METADATA", {"Requires-Dist": ["torch", *_for_pypi(newest.requirements, warn)]})
    origins = [json.loads((part.wheel.dist_info / PROVENANCE).read_bytes()) for part in parts]
    (wheel.dist_info / PROVENANCE).write_text(json.dumps({"version": 1, "builds": origins}, indent=2) + "\n")
    platforms = sorted(tag.platform for name in names for tag in name[3])
    platform = max(platforms, key=lambda platform: order(claimed_glibc(platform) or "99"))
    number = max((name[2][0] for name in names if name[2]), default=0)
    own_tags = sorted({Tag(tag.interpreter, tag.abi, platform) for tag in tags}, key=str)
    return wheel.renamed(Version(merged.release), number, own_tags)


def _check_agreement(parts: Sequence[Part]) -> None:
    """One wheel has one set of each of these."""
    for part in parts[:-1]:
        both = f"{part.build.label} and {parts[-1].build.label}"
        ours, theirs = ({str(Requirement(text)) for text in each.requirements} for each in (part, parts[-1]))
        if ours != theirs:
            raise CheckFailed(f"of {both}, only one requires {', '.join(sorted(ours ^ theirs))}", _AGREE)
        if differing := sorted({path for path, _ in part.unchosen.items() ^ parts[-1].unchosen.items()}):
            raise CheckFailed(f"{both} differ in {', '.join(differing)}, which no import could choose", _AGREE)


def _add_builds(parts: Sequence[Part], merged: Merged, folder: Path) -> None:
    for part in parts:
        for path, file in part.code.items():
            if not _is_hook(path):
                _copy(file, folder / part.build.label / path)
    for source, name in _RUNTIME.items():
        _write(folder / name, files("torchmatrix.inside.shared").joinpath(source).read_bytes())
    write_record(folder / MANIFEST, merged)


def _add_shared(parts: Sequence[Part], root: Path) -> None:
    """The metadata, and whatever else no import leads to, if the builds agree on it, stay where they were."""
    newest = parts[-1]
    for path in newest.wheel.files():
        if not is_in_site(path):
            _copy(newest.wheel.root / path, root / path)
    loose = {path for path, each in newest.roots.items() if each is None} - newest.binaries
    for path in loose:
        if len({path in part.code and file_sha256(part.code[path]) for part in parts}) == 1:
            _copy(newest.code[path], root / path)


def _type_stubs(part: Part) -> Iterator[tuple[str, bytes]]:
    """Editors and type checkers do not follow the choice, so they get the Python of one build as .pyi files."""
    code: Mapping[str, Path] = {path: file for path, file in part.code.items() if part.roots[path]}
    for path, file in code.items():
        if path.endswith((".pyi", "/py.typed")):
            yield path, file.read_bytes()
        elif path.endswith(".py") and f"{path}i" not in part.code:
            yield f"{path}i", file.read_bytes() + _exports(file.read_bytes()) * path.endswith("/__init__.py")


def _exports(code: bytes) -> bytes:
    """A .pyi file passes on a name that it imports only if it says so."""
    lines = []
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for node in ast.parse(code).body:
            if isinstance(node, ast.ImportFrom) and node.module != "__future__":
                names = [f"{each.name} as {each.name}" for each in node.names if not each.asname and each.name != "*"]
                lines += [f"\nfrom {'.' * node.level}{node.module or ''} import {name}" for name in names]
    return "".join([*lines, "\n"]).encode()


def _for_pypi(requirements: Sequence[str], warn: Callable[[str], None]) -> Iterator[str]:
    """PyPI refuses a requirement with a URL. One that only an extra has is left out."""
    for text in requirements:
        need = Requirement(text)
        if need.url and "extra" in str(need.marker):
            warn(f"its requirement {need.name} is left out of the extras, because PyPI refuses one with a URL")
            continue
        if need.url:
            warn(f"PyPI will refuse it, because it requires {need.name} by a URL; patch that requirement")
        yield text


def _is_hook(path: str) -> bool:
    return "/" not in path and path.endswith(".pth")


def _copy(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def _write(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
