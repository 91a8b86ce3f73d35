"""Mend what shows only as an old setup.py runs. What its text shows is mended in the source stage."""

from __future__ import annotations

import ast
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Iterator, Mapping

from ..compiler.ledger import Ledger
from ..shared.old_metadata import readable_version


class OldSetup:
    def __init__(self, rules: Mapping[str, str], ledger: Ledger) -> None:
        self._rules, self._ledger = rules, ledger

    def shim_setuptools(self, setuptools: Any) -> None:
        kind = setuptools.Distribution
        if "invalid-version" in self._rules:
            kind.__init__ = self._with_readable_version(kind.__init__)
        if "develop-only" in self._rules:
            kind.run_commands = self._with_all_packages(kind.run_commands)
        if "dashed-keys" in self._rules:
            for name in (name for name in ("_enforce_underscore", "_enforce_option_lowercase") if hasattr(kind, name)):
                setattr(kind, name, self._with_any_key(getattr(kind, name)))

    def allow_own_import(self) -> None:
        if "own-import" in self._rules:
            sys.meta_path.insert(0, _OwnPackages(lambda: self._note("own-import")))

    def _note(self, rule: str) -> None:
        self._ledger.adjust(rule, self._rules[rule])

    def _with_readable_version(self, real: Callable[..., None]) -> Callable[..., None]:
        def start(distribution: Any, attrs: dict[str, Any] | None = None) -> None:
            version = (attrs or {}).get("version")
            if attrs and version and isinstance(version, str) and readable_version(version) != version:
                attrs["version"] = readable_version(version)
                self._note("invalid-version")
            real(distribution, attrs)

        return start

    def _with_any_key(self, real: Callable[..., str]) -> Callable[..., str]:
        def key(distribution: Any, option: str, section: str) -> str:
            try:
                return real(distribution, option, section)
            except Exception:
                self._note("dashed-keys")
                return option.replace("-", "_").lower()

        return key

    def _with_all_packages(self, real: Callable[[Any], None]) -> Callable[[Any], None]:
        def run_commands(distribution: Any) -> None:
            # From version 61, setuptools may find the packages itself.
            getattr(distribution, "set_defaults", lambda: None)()
            missing = sorted(set(_unlisted_packages(distribution)))
            if missing:
                distribution.packages = [*(distribution.packages or []), *missing]
                self._note("develop-only")
            real(distribution)

        return run_commands


def _unlisted_packages(distribution: Any) -> Iterator[str]:
    """The packages above each extension that are not listed. If not even the top one is, all that is under it."""
    listed = {*(distribution.packages or []), *(name.rpartition(".")[0] for name in distribution.py_modules or [])}
    places = {"": "", **(distribution.package_dir or {})}

    def folder_of(package: str) -> Path:
        known = max((name for name in places if not name or f"{package}.".startswith(f"{name}.")), key=len)
        return Path(places[known], *package[len(known) :].split("."))

    for extension in distribution.ext_modules or []:
        parts = ".".join(filter(None, [distribution.ext_package, getattr(extension, "name", "")])).split(".")[:-1]
        if parts and not any(name.partition(".")[0] == parts[0] for name in listed):
            top = folder_of(parts[0])
            inner = (file.parent.relative_to(top).parts for file in top.rglob("*.py"))
            yield from (".".join([parts[0], *each]) for each in inner if all(map(str.isidentifier, each)))
        for name in (".".join(parts[: count + 1]) for count in range(len(parts))):
            if name not in listed and any(file.name != "setup.py" for file in folder_of(name).glob("*.py")):
                yield name


class _OwnPackages:
    """Finds the packages that lie beside setup.py, when setup.py imports them."""

    def __init__(self, note: Callable[[], None]) -> None:
        self._note, self._folder = note, os.getcwd()

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        spec = PathFinder.find_spec(name) if path is None and name not in sys.builtin_module_names else None
        places = [os.path.join(self._folder, inner, name, "__init__.py") for inner in ("", "src")]
        if spec is None or not spec.origin or os.path.abspath(spec.origin) not in places:
            return None
        spec.loader = _Forgiving(name, spec.origin, self._note)
        return spec


class _Forgiving(SourceFileLoader):
    def __init__(self, name: str, path: str, note: Callable[[], None]) -> None:
        super().__init__(name, path)
        self._note = note

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except (ImportError, OSError):
            self._note()
            body = ast.parse(self.get_data(self.path)).body
            future = [node for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
            for node in body:
                try:
                    exec(compile(ast.Module([*future, node], []), self.path, "exec", dont_inherit=True), vars(module))
                except Exception as error:
                    print(f"torchmatrix: passed over line {node.lineno} of {self.name}/__init__.py ({error})")
