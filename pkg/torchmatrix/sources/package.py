"""What can be learnt about a Python package without running its setup.py."""

import configparser
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import BadInput
from torchmatrix.files.toml import read_toml
from torchmatrix.sources.script import Script

# Modules that scripts import without declaring them, and the package that has each.
KNOWN_MODULES = {
    **{name: name for name in ("cffi", "cmake", "einops", "hypothesis", "jinja2", "nanobind", "ninja", "psutil")},
    **{name: name for name in ("pybind11", "requests", "scipy", "six", "toml", "tomli", "torchvision", "tqdm")},
    "Cython": "cython",
    "PIL": "pillow",
    "pkg_resources": "setuptools<82",
    "setuptools_scm": "setuptools-scm",
    "skbuild": "scikit-build",
    "yaml": "pyyaml",
}
# pytest-runner is never installed: it only serves `setup.py test`, and fails to load under current setuptools.
_NEEDLESS = "pytest-runner"
OLD_CYTHON = "# This needs cython<3.1, the last that knows Python 2's types."
"""The comment with which the source stage marks old Cython code."""


@dataclass(frozen=True)
class ScmVersion:
    version: str
    warning: str = ""
    """Why it may not be the version that the project's own build would give."""


@dataclass(frozen=True)
class Package:
    subdirectory: str
    name: str
    """The package's name. It is a guess if setup.py computes it, and the built wheel then gives the real one."""
    backend: str
    backend_path: tuple[str, ...]
    requires: tuple[str, ...]
    """The requirements for building it that come from an index, apart from torch."""
    imports: tuple[str, ...] = ()
    """The modules from elsewhere that its setup.py imports."""
    asks_git: bool = False
    needs: tuple["Package", ...] = ()
    """The packages of the same project that are built first, in order."""
    history: str | None = None
    """What `git describe` says of the checkout, if the build asks git."""
    scm: ScmVersion | None = None
    """The version that setuptools-scm works out from the checkout, if the build uses that."""

    @property
    def folders(self) -> list[str]:
        """Those of the packages that it needs, and its own."""
        return [each.subdirectory for each in (*self.needs, self)]

    @property
    def uses_scm(self) -> bool:
        return any(need.startswith(("setuptools-scm", "hatch-vcs")) for need in self.requires)


def read_package(root: Path, subdirectory: str) -> Package:
    folder = root / subdirectory
    pyproject = read_pyproject(folder)
    backend, backend_path, declared = _build_system(pyproject, folder)
    script, config = Script(folder / "setup.py"), _setup_cfg(folder)
    scripts, imports = script.reach()
    uses_cmake = backend.startswith("scikit_build") or "skbuild" in imports
    requires = [
        *declared,
        *_cfg_list(config.get("options", "setup_requires", fallback="")),
        *script.keyword("setup_requires"),
        *(KNOWN_MODULES[module] for module in imports if module in KNOWN_MODULES),
        *(_cython(folder) if re.search(r"""\.pyx["']""", script.text) else []),
        *(["cmake"] if uses_cmake or re.search(r"""["']cmake["' ]""", script.text) else []),
    ]
    names = [table(pyproject, "project").get("name"), config.get("metadata", "name", fallback=None)]
    names += [*script.keyword("name"), _released_name(folder), folder.resolve().name]
    name = next(name for name in names if isinstance(name, str) and name)
    return Package(
        subdirectory,
        canonicalize_name(re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "package"),
        backend,
        backend_path,
        tuple(need for need in without_torch(requires, str(folder)) if Requirement(need).name != _NEEDLESS),
        tuple(sorted(imports)),
        any(re.search(r"""["']git["' ]""", each.text) for each in scripts),
    )


def read_pyproject(folder: Path) -> dict[str, Any]:
    return read_toml(folder / "pyproject.toml") if (folder / "pyproject.toml").is_file() else {}


def table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    found = parent.get(name)
    return found if isinstance(found, dict) else {}


def without_torch(requirements: list[str], place: str) -> tuple[str, ...]:
    kept = set()
    for text in filter(str.strip, requirements):
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            raise BadInput(f"{text!r} is not a requirement", "Correct it, or patch it.", place=place) from None
        requirement.name = canonicalize_name(requirement.name)
        if requirement.name == "torch":
            continue
        if requirement.url:
            cause = f"the build needs {requirement.name} from a URL, which cannot be locked"
            raise BadInput(cause, "Patch the project to name a version on an index.", place=place)
        kept.add(str(requirement))
    return tuple(sorted(kept))


def _build_system(pyproject: dict[str, Any], folder: Path) -> tuple[str, tuple[str, ...], list[str]]:
    system = table(pyproject, "build-system")
    backend = system.get("build-backend", "setuptools.build_meta:__legacy__")
    path, requires = system.get("backend-path", []), system.get("requires", [])
    are_lists = isinstance(path, list) and isinstance(requires, list)
    if not are_lists or not all(isinstance(text, str) for text in [backend, *path, *requires]):
        fix = "`requires` and `backend-path` are lists of text, and `build-backend` is text. Correct it, or patch it."
        raise BadInput("[build-system] is not as PEP 517 has it", fix, place=str(folder / "pyproject.toml"))
    return backend, tuple(path), requires


def _cython(folder: Path) -> list[str]:
    is_old = any(OLD_CYTHON in Script(file).text for file in folder.rglob("*.pyx"))
    return ["cython", *(['cython<3.1; python_version < "3.14"'] if is_old else [])]


def _released_name(folder: Path) -> str | None:
    released = folder / "PKG-INFO"
    match = re.search(r"^Name: (.+)", released.read_text(errors="replace"), re.M) if released.is_file() else None
    return match[1] if match else None


def _cfg_list(text: str) -> list[str]:
    """Split a list in setup.cfg as setuptools does: at line ends, or at `;` if it has only one line."""
    return [item for item in text.split("\n" if "\n" in text else ";") if not item.strip().startswith("#")]


def _setup_cfg(folder: Path) -> configparser.RawConfigParser:
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(folder / "setup.cfg", encoding="utf-8")
    except (configparser.Error, UnicodeError):
        config.clear()
    return config
