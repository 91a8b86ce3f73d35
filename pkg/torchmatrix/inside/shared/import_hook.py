"""Mend a clone's modules as they are imported, for an editable install or a shell. No file of the clone changes.

`copy_to` makes a package of this file, whose `install` is then called as Python starts.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module, machinery
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOADED: list[Any] = []
_SAID: set[str] = set()


def copy_to(package: str, rules: list[list[Any]]) -> None:
    """Each rule is its note, the pattern of its files, and the fields of its `Mend`."""
    import json
    import shutil

    os.makedirs(package)
    shutil.copyfile(__file__, os.path.join(package, "__init__.py"))
    shutil.copyfile(os.path.join(os.path.dirname(__file__), "old_python.py"), os.path.join(package, "old_python.py"))
    with open(os.path.join(package, "rules.json"), "w", encoding="utf-8") as file:
        json.dump(rules, file)


def install(clone: str, renamed: dict[str, str], *, is_verbose: bool = False) -> None:
    """`renamed` holds the folder of each package that is installed under another name than the folder's."""
    _Loader.is_verbose, clone = is_verbose, clone.rstrip("/")
    standard_library = os.path.dirname(os.path.realpath(os.__file__))

    def hook(path: str) -> Any:
        real = os.path.realpath(path or ".")
        if (
            not f"{real}/".startswith(f"{clone}/")
            or "-packages" in real[len(clone) :]
            or real.startswith(standard_library)
        ):
            raise ImportError
        if os.path.isdir(real):
            return machinery.FileFinder(
                path,
                (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
                (_Loader, machinery.SOURCE_SUFFIXES),
                (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
            )
        # Python asks the hooks about the script that it is to run, too. One that needs nothing is run as ever.
        if real.endswith(".py") and os.path.isfile(real) and _Loader("__main__", path).mended():
            return _Script(path)
        raise ImportError

    sys.path_hooks.insert(0, hook)
    for path in [path for path in sys.path_importer_cache if f"{os.path.realpath(path)}/".startswith(f"{clone}/")]:
        del sys.path_importer_cache[path]
    if renamed:
        sys.meta_path.append(_Renamed(renamed))


class _Loader(machinery.SourceFileLoader):
    is_verbose = False

    def mended(self) -> tuple[str, str] | None:
        """The module's text, and what must run before it. None if it needs nothing."""
        old_python, rules = _mending()
        try:
            original = decode_source(self.get_data(self.path))
        except (SyntaxError, UnicodeError):
            return None
        module, first = old_python.Module(original), ""
        for note, mend in ((note, mend) for note, files, mend in rules if files.search(self.path)):
            text, needs = module.mended_in_line(mend)
            if text != module.text:
                module, first = old_python.Module(text), f"{first}\n{needs}"
                if self.is_verbose and note not in _SAID:
                    _SAID.add(note)
                    print(f"torchmatrix: adjusted: {note} ({self.path})", file=sys.stderr)
        return None if module.text == original else (module.text, first)

    def get_code(self, fullname: str) -> CodeType | None:
        """Mended code is never cached, so __pycache__ holds only what the files say."""
        mended = self.mended()
        if mended is None:
            return super().get_code(fullname)
        ast = _mending()[0].ast
        tree, first = ast.parse(mended[0], self.path), ast.parse(mended[1])
        leading = [node for node in tree.body[:1] if ast.get_docstring(tree) is not None]
        leading += [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
        # Its lines lie past the end of the file, so that a traceback quotes none of the project's for them.
        tree.body[len(leading) : len(leading)] = ast.increment_lineno(first, mended[0].count("\n") + 1).body
        if fullname == "__main__":
            # multiprocessing starts a script again by its path only if it has no spec.
            tree.body[len(leading) : len(leading)] = ast.parse("__spec__ = __package__ = None").body
        code: CodeType = compile(tree, self.path, "exec", dont_inherit=True)
        return code


class _Script:
    """Makes a script look like a folder whose `__main__` it is."""

    def __init__(self, path: str) -> None:
        self._path = path

    def find_spec(self, name: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        if name != "__main__":
            return None
        if sys.path[0] == self._path:
            sys.path[0] = os.path.dirname(os.path.realpath(self._path))
        return spec_from_file_location(name, self._path, loader=_Loader(name, self._path))


class _Renamed:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> machinery.ModuleSpec | None:
        if name not in self._folders:
            return None
        folder = self._folders[name]
        file = os.path.join(folder, "__init__.py")
        if os.path.isfile(file):
            return spec_from_file_location(name, file, loader=_Loader(name, file), submodule_search_locations=[folder])
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [folder]
        return spec


def _mending() -> list[Any]:
    """old_python.py and the rules. They are loaded at the first need, so that other programs start as fast as ever."""
    if not _LOADED:
        # The clone may have a module with the name of one of the standard library's.
        path, sys.path = sys.path, [each for each in sys.path if each.startswith(os.path.dirname(os.__file__))]
        try:
            json, old_python = import_module("json"), import_module(f"{__name__}.old_python")
        finally:
            sys.path = path
        with open(os.path.join(os.path.dirname(__file__), "rules.json"), encoding="utf-8") as file:
            rules = [
                (note, old_python.re.compile(files), old_python.Mend(**mend)) for note, files, mend in json.load(file)
            ]
        _LOADED.extend([old_python, rules])
    return _LOADED
