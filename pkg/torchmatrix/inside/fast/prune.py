"""Take out of a preprocessed source what its headers declare and nothing reaches."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Collection, Sequence

from .declarations import CLASS, FUNCTION, SCOPE, VARIABLE, Declaration, members_of, read_file
from .index import Index
from .preprocessed import Preprocessed
from .reach import Reach
from .tokens import WORD

_TORCH_FOLDERS = ("ATen", "c10", "caffe2", "pybind11", "TH", "THC", "torch")
_PRAGMA = re.compile(r"\n(#[a-z].*)")
# These belong to the next declaration or statement. Any other pragma sets a state, and is never left out.
_ATTACHED = re.compile(
    r"#pragma\s+(nv_exec_check_disable|hd_warning_disable|nv_abi|unroll|GCC (unroll|ivdep)"
    r"|omp(?! (threadprivate|declare (target|reduction)|end|requires)))\b"
)
_EMPTY_PUSH = re.compile(
    r"#pragma GCC diagnostic push\n(#pragma GCC diagnostic (?!push|pop).*\n)*#pragma GCC diagnostic pop\n"
)
LONG_SHOT = "torchmatrix left this function out"
_REFUSED = f' __attribute__((__error__("{LONG_SHOT}")));'
_PYTHON = re.compile(r"\b(?:_?Py[A-Z_]|py\b|pybind11\b|THP)")
_BINDING_FILE = re.compile(r"/torch/csrc/")
_BINDING = re.compile(r"\b(?:_?Py(?!Object\b)[A-Z_]|py\b|pybind11\b|THP)")
_MODULE = re.compile(r"(?:pybind11|PyInit)_\w+")


@dataclass(frozen=True)
class Libraries:
    """The folders whose headers may be pruned. All other text is the project's own."""

    torch: Sequence[str]
    python: Sequence[str]
    others: Sequence[str]

    @property
    def folders(self) -> tuple[str, ...]:
        return (*self.torch, *self.python, *self.others)


def libraries_in(files: Collection[str], toolchain: Sequence[str]) -> Libraries:
    def folders_of(header: str) -> list[str]:
        return [file[: -len(header)] for file in files if file.endswith("/" + header)]

    torch = [root + part + "/" for root in folders_of("c10/macros/Macros.h") for part in _TORCH_FOLDERS]
    # A project may have a header named Python.h, but hardly this one too.
    python = sorted(set(folders_of("Python.h")) & set(folders_of("patchlevel.h")))
    return Libraries(torch, python, toolchain)


class Pruner:
    """For all the passes over one source file, since they share most of the work."""

    def __init__(self, libraries: Libraries) -> None:
        self.libraries = libraries
        self._on_device: set[tuple[tuple[str, ...], str]] = set()
        self._pieces: dict[str, str] = {}
        self._declarations: dict[object, Declaration] = {}

    def prune(self, text: str, *, for_device: bool, bold: bool = True) -> str:
        source = Preprocessed(text, self._pieces)
        top = read_file(source, self._declarations)
        # The host registers each variable that a device pass has, so those passes come first.
        roots = (
            {each for each in Index(top).declarations if (each.spaces, each.name) in self._on_device}
            if not for_device and self._on_device
            else set()
        )
        done = _Pass(source, top, self.libraries, roots, for_device, bold)
        self._on_device.update(done.gpu_variables())
        return done.text()


class _Pass:
    def __init__(
        self,
        source: Preprocessed,
        top: list[Declaration],
        libraries: Libraries,
        roots: set[Declaration],
        for_device: bool,
        bold: bool,
    ) -> None:
        self._source, self._top, self._for_device, self._bold = source, top, for_device, bold
        files = source.files()
        self._project = {file for file in files if not file.startswith(libraries.folders)}
        self._torch = {file for file in files if file.startswith(tuple(libraries.torch))}
        # nvcc's generated code relies on what is included first, and a header with kernels may emit them unasked.
        forced = set(re.findall(r'\n# 1 "(.*)" 1', source.text[: source.text.rfind('"<command-line>" 2\n') + 1]))
        kernels = {source.file_at(found.start()) for found in re.finditer(r"<<<|\(\(global\)\)", source.code)}
        self._whole = self._project | forced | kernels | {file for file in files if file.endswith(".cuh")}
        self._host_only = (self._torch | {file for file in files - self._project if "/c++/" in file}) - self._whole
        self._roots = roots
        index = Index(top)
        barred = self._python_part(index, libraries) if for_device and bold else set()
        self._reach = Reach(index, self._is_whole, self._is_hollow, barred, bold=bold)
        self._scopes = set(index.openings.values())
        self._scopes.update(scope for each in (*self._reach.live, *self._scopes) for scope in each.scopes())
        self._output: list[str] = []
        self._pragmas = ""
        self._last = source, len(source.text)

    def text(self) -> str:
        self._output.append(self._source.text[1 : self._source.text.index("\n", 1) + 1])
        self._write_all(self._top)
        return "".join(self._output) + "\n" + self._pragmas

    def _is_whole(self, declaration: Declaration) -> bool:
        return declaration.file in self._whole or declaration in self._roots

    def gpu_variables(self) -> set[tuple[tuple[str, ...], str]]:
        return {(each.spaces, each.name) for each in self._reach.live if each.kind == VARIABLE and each.has_effect}

    def _python_part(self, index: Index, libraries: Libraries) -> set[Declaration]:
        """PYBIND11_MODULE and Python's own headers, if no kernel can come of them. Then every Python shares kernels."""
        own = [each for each in index.declarations if each.file in self._project]
        module = {each for each in own if _MODULE.fullmatch(each.name)}
        templates = {each.name for each in own if each.template is not None}
        code = " ".join(each.source.code[each.start : each.end] for each in module)
        if re.search(r"<<<|\(\(device\)\)", code) or templates.intersection(WORD.findall(code)):
            return set()
        if any(_PYTHON.search(each.source.code, each.start, each.end) for each in own if each not in module):
            return module
        files = {file for file in self._torch if _BINDING_FILE.search(file)}
        bindings = {
            each.file
            for each in index.declarations
            if each.file in files and _BINDING.search(each.source.code, each.start, each.end)
        }
        python = (*libraries.python, *(folder for folder in libraries.torch if folder.endswith("/pybind11/")))
        barred = {file for file in self._source.files() if file in bindings or file.startswith(python)}
        return module | {each for each in index.declarations if each.file in barred and not each.is_on_device}

    def _is_hollow(self, function: Declaration) -> bool:
        """Whether a device pass can do without its body: it runs on the host, and its type is written out."""
        if not (self._for_device and function.kind == FUNCTION and function.body and function.file in self._host_only):
            return False
        if function.is_constructor and (not function.is_member or function.template is not None):
            return False
        # A template could launch the project's kernels through a callback. If one does, that kernel is missed.
        if not self._bold and any(each.template is not None for each in (function, *function.scopes())):
            return False
        return function.needs_no_body_to_be_declared and not function.is_on_device

    def _write_all(self, declarations: list[Declaration]) -> None:
        for declaration in declarations:
            source, start = declaration.source, declaration.start
            is_bodiless = self._reach.is_bodiless(declaration)
            if declaration.kind == SCOPE:
                self._skip(source, declaration.lead, start)
                self._write_scope(declaration)
                continue
            if declaration not in self._reach.live or (is_bodiless and _cannot_be_redeclared(declaration)):
                self._skip(source, declaration.lead, declaration.end)
                continue
            self._pragmas += "".join(line + "\n" for line in _PRAGMA.findall(source.text, declaration.lead, start))
            if declaration.kind == CLASS and declaration.body and not self._is_whole(declaration):
                self._write(source, start, declaration.body)
                self._write_all(members_of(declaration))
                self._write(source, declaration.tail, declaration.end)
            elif is_bodiless:
                self._write_title(declaration, ";" if declaration.is_member else _REFUSED)
            elif self._is_hollow(declaration):
                # Should this be device code after all, the compiler refuses the `throw`.
                self._write_title(declaration, ";" if declaration.is_constructor else "{ throw 0; }")
            else:
                self._write(source, start, declaration.end)

    def _write_title(self, function: Declaration, ending: str) -> None:
        self._write(function.source, function.start, function.body or function.end - 1)
        self._output.append(ending)
        self._skip(function.source, function.body or function.end, function.end)

    def _write_scope(self, scope: Declaration) -> None:
        if scope not in self._scopes:
            self._skip(scope.source, scope.start, scope.end)
            return
        self._write(scope.source, scope.start, scope.body)
        self._write_all(members_of(scope))
        self._write(scope.source, scope.tail, scope.end)

    def _write(self, source: Preprocessed, start: int, end: int) -> None:
        """At its own line and column."""
        last_source, last_end = self._last
        self._last = source, end
        gap = source.text[last_end:start] if source is last_source and 0 <= start - last_end < 200 else "."
        if not self._pragmas and not gap.strip() and source.text[last_end - 1] in ";{}:":
            self._output.append(source.text[last_end:end])
            return
        file, line, flags = source.place_of(start)
        count = 1
        while count and self._pragmas:
            self._pragmas, count = _EMPTY_PUSH.subn("", self._pragmas)
        # A macro can put thousands of declarations on one line.
        line_start = source.text.rfind("\n", max(0, start - 200), start) + 1
        indent = " " * (start - line_start) if line_start else ""
        self._output.append(f'\n{self._pragmas}# {line} "{file}"{flags}\n{indent}{source.text[start:end]}')
        self._pragmas = ""

    def _skip(self, source: Preprocessed, start: int, end: int) -> None:
        for line in _PRAGMA.findall(source.text, start, end):
            if not _ATTACHED.match(line):
                self._pragmas += line + "\n"


def _cannot_be_redeclared(function: Declaration) -> bool:
    return bool(function.qualifiers) and not function.is_member and not function.is_specialisation
