"""What can be learnt about a Python package without running its setup.py."""

import ast
import configparser
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import BadInput
from torchmatrix.toml import read_toml

# Modules that setup.py files import without declaring them, and the package that has each.
_UNDECLARED = {
    "Cython": "cython",
    "cffi": "cffi",
    "jinja2": "jinja2",
    "ninja": "ninja",
    "pkg_resources": "setuptools<82",
    "psutil": "psutil",
    "pybind11": "pybind11",
    "setuptools_scm": "setuptools-scm",
    "torchvision": "torchvision",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Package:
    subdirectory: str
    name: str
    """A guess where setup.py computes it; the wheel has the last word."""
    backend: str
    backend_path: tuple[str, ...]
    requires: tuple[str, ...]
    """To build it, torch aside."""


def read_package(root: Path, subdirectory: str) -> Package:
    folder = root / subdirectory
    pyproject = read_toml(folder / "pyproject.toml") if (folder / "pyproject.toml").is_file() else {}
    system = pyproject.get("build-system", {})
    script = (folder / "setup.py").read_text(errors="replace") if (folder / "setup.py").is_file() else ""
    syntax = _parse(script)
    config = _setup_cfg(folder)
    backend = system.get("build-backend", "setuptools.build_meta:__legacy__")
    requires = [
        *system.get("requires", []),
        *config.get("options", "setup_requires", fallback="").splitlines(),
        *_keyword(syntax, "setup_requires"),
        *(_UNDECLARED[module] for module in _imports(syntax) if module in _UNDECLARED),
        *(["cmake"] if backend.startswith("scikit_build") or re.search(r"""["']cmake["' ]""", script) else []),
    ]
    names = [pyproject.get("project", {}).get("name"), config.get("metadata", "name", fallback=None)]
    name = next(filter(None, [*names, *_keyword(syntax, "name")]), folder.resolve().name)
    return Package(
        subdirectory,
        canonicalize_name(re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "package"),
        backend,
        tuple(system.get("backend-path", [])),
        without_torch(requires, str(folder)),
    )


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


def _parse(script: str) -> ast.AST:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(script)
    except (SyntaxError, ValueError):
        # The build reports it, with the Python that matters.
        return ast.Module([], [])


def _setup_cfg(folder: Path) -> configparser.RawConfigParser:
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(folder / "setup.cfg", encoding="utf-8")
    except (configparser.Error, UnicodeError):
        config.clear()
    return config


def _keyword(syntax: ast.AST, name: str) -> Iterator[str]:
    """The literal text given to `setup(name=...)`, directly or through a variable."""
    assigned = {
        target.id: node.value
        for node in ast.walk(syntax)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for call in ast.walk(syntax):
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "setup":
            for keyword in (keyword for keyword in call.keywords if keyword.arg == name):
                value = assigned.get(keyword.value.id) if isinstance(keyword.value, ast.Name) else keyword.value
                for item in value.elts if isinstance(value, ast.List | ast.Tuple) else [value]:
                    if isinstance(item, ast.Constant) and isinstance(item.value, str):
                        yield item.value


def _imports(syntax: ast.AST) -> Iterator[str]:
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
