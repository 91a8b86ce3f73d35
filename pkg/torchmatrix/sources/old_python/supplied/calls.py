"""Make one package of all that a folder's build scripts pass to setup()."""

from __future__ import annotations

import os
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

import setuptools

_LISTS = ("ext_modules", "packages", "py_modules", "install_requires", "include_dirs", "libraries", "scripts")
_TABLES = ("package_dir", "package_data", "cmdclass", "extras_require")


class Calls:
    """From the moment that this is made, a call of setup() is only noted."""

    def __init__(self) -> None:
        self._core: Any = __import__("distutils.core").core
        self._real = setuptools.setup, self._core.setup
        self._calls: list[dict[str, Any]] = []
        self._built: list[Path] = []
        self._tops: Sequence[str] = ()
        setuptools.setup = self._core.setup = lambda **keywords: self._calls.append(keywords)

    def run(self, script: str) -> None:
        with _as_main(Path(script), sys.argv[1:]) as path:
            runpy.run_path(path, run_name="__main__")

    def build_ffi(self, scripts: Sequence[str], tops: Sequence[str]) -> None:
        """Build in place. `tops` are the modules and packages to install, if no call of setup() names any."""
        self._tops = tops
        self._calls.append({"install_requires": ["cffi"]})
        if {"egg_info", "dist_info", "sdist"}.intersection(sys.argv):
            return
        extensions = sys.modules["torch.utils.ffi"].EXTENSIONS
        for script in scripts:
            with _as_main(Path(script), []) as path:
                runpy.run_path(path, run_name="__main__")
        for extension in extensions.values():
            extension.build()
        self._built = list(extensions)

    def setup(self, **defaults: Any) -> None:
        setuptools.setup, self._core.setup = self._real
        merged = {**defaults, **self._merged()}
        merged.pop("cffi_modules", None)
        if self._tops:
            merged.setdefault("ext_modules", [])
            self._add_built(merged)
        if "packages" in merged:
            merged["packages"] = [name for name in merged["packages"] if name.partition(".")[0] != __package__]
        setuptools.setup(**merged)

    def _merged(self) -> dict[str, Any]:
        """The first call gives the name and version. The one that compiles CUDA gives the commands."""
        merged: dict[str, Any] = {}
        for call in self._calls:
            extensions = [each for each in call.get("ext_modules") or [] if each]
            is_cuda = any(str(source).endswith(".cu") for each in extensions for source in each.sources)
            for key, value in ((key, value) for key, value in call.items() if value is not None):
                if key in _LISTS:
                    items = value.splitlines() if isinstance(value, str) else filter(None, value)
                    known = [getattr(each, "name", each) for each in merged.setdefault(key, [])]
                    merged[key] += [each for each in items if getattr(each, "name", each) not in known]
                elif key in _TABLES:
                    earlier = merged.get(key, {})
                    merged[key] = {**earlier, **value} if is_cuda else {**value, **earlier}
                else:
                    merged.setdefault(key, value)
        return merged

    def _add_built(self, merged: dict[str, Any]) -> None:
        places = {"": ".", **merged.get("package_dir", {})}
        folders = [parent for folder in self._built for parent in (folder, *folder.parents)]
        if not merged.get("packages") and not merged.get("py_modules"):
            merged["py_modules"] = [top for top in self._tops if os.path.isfile(f"{top}.py")]
            folders += [file.parent for top in self._tops for file in Path(top).resolve().rglob("*.py")]
        names = {_package_name(folder, places) for folder in folders} - {""}
        merged["packages"] = sorted(names.union(merged.get("packages", [])))
        data = merged.setdefault("package_data", {})
        for name in (_package_name(folder, places) for folder in self._built):
            data[name] = [*data.get(name, []), "*.so"]
        base = merged.get("distclass", setuptools.Distribution)
        merged["distclass"] = type("BinaryDistribution", (base,), {"has_ext_modules": lambda self: True})


def _package_name(folder: Path, places: dict[str, str]) -> str:
    """Empty for a folder that cannot be a package."""
    for package, place in sorted(places.items(), reverse=True):
        parts = Path(os.path.relpath(folder, os.path.realpath(place))).parts
        if all(part.isidentifier() and part != __package__ for part in parts):
            return ".".join(filter(None, [package, *parts]))
    return ""


@contextmanager
def _as_main(script: Path, arguments: list[str]) -> Iterator[str]:
    """As for `cd FOLDER; python SCRIPT`."""
    script, folder, argv, path = script.resolve(), os.getcwd(), sys.argv[:], sys.path[:]
    os.chdir(script.parent)
    sys.argv[1:], sys.path[:0] = arguments, [str(script.parent)]
    try:
        yield str(script)
    finally:
        os.chdir(folder)
        sys.argv[:], sys.path[:] = argv, path
