"""Take out of a preprocessed source what its libraries declare and nothing reaches.

A `bold` attempt also leaves out things that are only likely to be of no use, each in such a way that the compile fails
if it was of use after all.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Container, Sequence

from .conditions import Conditions
from .declarations import FUNCTION, VARIABLE, Declaration, read_file
from .initialisers import hidden_initialisers
from .libraries import Libraries
from .preprocessed import Piece, Preprocessed
from .reach import Reach, Rules
from .tokens import INLINE, WORD
from .writer import Writer

_MODULE = re.compile(r"(?:pybind11|PyInit)_\w+")
_PYTHON = re.compile(r"\b(?:_?Py[A-Z_]|py\b|pybind11\b|THP)")
# PyObject does not count here, because torch's core declares that type itself.
_BINDING = re.compile(r"\b(?:_?Py(?!Object\b)[A-Z_]|py\b|pybind11\b|THP)")
# The headers of TorchScript, the dispatcher, the autograd graph and C++ modules. Going by names alone, any use of a
# tensor reaches them, but extensions seldom call them.
_COLD = re.compile(
    r"""/ATen/core/(?:ivalue|\w+_type|jit_type|function|List|Dict|alias_info|builtin_function|stack|type_|dispatch/|boxing/
    |op_registration/) | /ATen/record_function | /torch/(?:library|custom_class) | /torch/csrc/(?:jit|dynamo|profiler)/
    | /torch/csrc/autograd/(?:function\.h|custom_function|graph_task|profiler|saved_variable|input_metadata|anomaly)
    | /api/include/torch/(?:nn/(?:module|cloneable|pimpl|parallel)|serialize|optim|data|python|jit)""",
    re.X,
)
_CUDA_SYNTAX = re.compile(r"<<<|\(\((?:device|host|global|shared)\)\)")
_NVCCS_OWN = re.compile("__cuda|__nv|__builtin")
# Once a body is left out, what only it refers to looks unused, so nvcc's warning about that is turned off.
NO_UNUSED_WARNING = '# 1 "<torchmatrix>" 3\n#pragma nv_diag_suppress 177\n'


@dataclass(frozen=True)
class Pruned:
    text: str
    bodies: dict[str, str] = field(default_factory=dict)
    """The host function bodies that are hidden from nvcc, by the number that each throws instead.

    gcc needs them back.
    """


class Pruner:
    """Prunes all the passes over one source together, since they share nearly all their declarations."""

    def __init__(self, libraries: Libraries, host: str, devices: Sequence[str] = ()) -> None:
        pieces: dict[str, Piece] = {}
        known: dict[object, Declaration] = {}
        sources = [Preprocessed(text, pieces) for text in (host, *devices)]
        self._host, *self._devices = (read_file(source, known) for source in sources)
        self._title = host[: host.index("\n") + 1]
        self._libraries = libraries
        files = {file for source in sources for file in source.files()}
        self._project = {file for file in files if not file.startswith(libraries.starts)}
        self._standard = {file for file in files - self._project if "/c++/" in file}
        self._python = {file for file in files if file.startswith(libraries.python)}
        self._bindings = {file for file in files if file.startswith(libraries.bindings)}
        # nvcc's generated code relies on what it includes first, and a header with kernels may emit them unasked.
        forced = {file for source in sources for file in source.forced_files()}
        with_kernels = {file for source in sources for file in source.files_with_kernels()}
        self._whole = self._project | forced | with_kernels | {file for file in files if file.endswith(".cuh")}
        self._forced = forced - with_kernels - self._project if devices else set()
        self._for_host = {file for file in files - self._whole if file.startswith(libraries.torch) or "/c++/" in file}

    def prune(self, *, bold: bool) -> list[Pruned]:
        """The pruned text of each pass, with the host's first."""
        if not self._devices:
            return [self._for_gcc(Conditions([self._host]), set(), bold)]
        index = Conditions(self._devices)
        module = self._module(index) if bold else set()
        barred = module | self._python_part(index, module) if bold else set()
        helpers = self._helpers(index) if bold else set()
        rules = Rules(
            bold,
            lambda each: self._is_whole(each) and each not in helpers,
            lambda each: self._is_hollow(each, bold),
            barred,
        )
        reach = Reach(index, rules)
        writer = Writer(reach, index.openings)
        title = self._title + (NO_UNUSED_WARNING if module else "")
        # The host registers each variable that the device has.
        variables = {(each.spaces, each.name) for each in reach.live if each.kind == VARIABLE and each.has_effect}
        host = Conditions([self._host])
        roots = {each for each in host.declarations if each.kind == VARIABLE and (each.spaces, each.name) in variables}
        return [self._for_gcc(host, roots, bold), *(Pruned(title + writer.text(top)) for top in self._devices)]

    def _for_gcc(self, index: Conditions, roots: set[Declaration], bold: bool) -> Pruned:
        roots = roots | hidden_initialisers(index.declarations, self._standard)
        torch = {file for file in self._for_host if file.startswith(self._libraries.torch)}
        # The code that nvcc generates for gcc may call the host's own helpers.
        helpers = {each for each in self._helpers(index) if each.is_on_device} if bold else set()
        rules = Rules(
            bold,
            lambda each: (self._is_whole(each) and each not in helpers) or each in roots,
            lambda _: False,
            torch_files=torch,
            cold_files=set(filter(_COLD.search, torch)),
        )
        reach = (self._without_python(index, rules) if bold else None) or Reach(index, rules)
        module, hidden = set(), set()
        if self._devices and bold:
            module = self._module(index)
            hollow = (each for each in reach.live if each in module or self._is_hollow(each, bold))
            hidden = {each for each in hollow if each.kind == FUNCTION and each.body and not each.is_constructor}
        writer = Writer(reach, index.openings, hidden)
        return Pruned(self._title + (NO_UNUSED_WARNING if module else "") + writer.text(self._host), writer.bodies)

    def _without_python(self, index: Conditions, rules: Rules) -> Reach | None:
        """What is reached without Python's headers, or None if the code uses Python's API.

        Without those headers, every Python version shares the host's pass.
        """
        python = {each for each in index.declarations if each.file in self._python}
        if not python or any(map(self._is_whole, python)) or self._names_python(index):
            return None
        reach = Reach(index, replace(rules, barred=python))
        names = {name for each in python for name in each.names}
        return None if reach.mentions_any(filter(_BINDING.match, names)) else reach

    def _names_python(self, index: Conditions, outside: Container[Declaration] = ()) -> bool:
        own = (each for each in index.declarations if each.file in self._project and each not in outside)
        return any(_PYTHON.search(each.code) for each in own)

    def _is_whole(self, declaration: Declaration) -> bool:
        return declaration.file in self._whole

    def _helpers(self, index: Conditions) -> set[Declaration]:
        """The inline functions among what nvcc includes first, which only source code can name.

        Most are intrinsics. Without the unused ones, neighbouring archs have the same text.
        """
        functions = (each for each in index.declarations if each.file in self._forced and each.kind == FUNCTION)
        inline = (each for each in functions if each.template or {"static", *INLINE} & set(each.head))
        return {each for each in inline if each.names and not each.has_effect and not _NVCCS_OWN.match(each.name)}

    def _is_hollow(self, function: Declaration, bold: bool) -> bool:
        """Whether nvcc can do without the function's body, because it runs on the host and has an explicit type."""
        if function.kind != FUNCTION or not function.body or function.file not in self._for_host:
            return False
        if function.is_constructor and function.is_member and function.template is not None:
            # A constructor template may be given a lambda, and must then have a definition.
            return False
        # A template could launch the project's kernels through a callback, and the host would miss them.
        if not bold and (function.qualifiers or any(each.template for each in (function, *function.scopes()))):
            return False
        is_plain = not _CUDA_SYNTAX.search(function.source.code, function.body, function.end)
        return is_plain and function.needs_no_body_to_be_declared and not function.is_on_device

    def _module(self, index: Conditions) -> set[Declaration]:
        """The declarations that PYBIND11_MODULE makes, or none if they may instantiate a kernel."""
        own = [each for each in index.declarations if each.file in self._project]
        module = {each for each in own if _MODULE.fullmatch(each.name)}
        templates = {each.name for each in own if each.template is not None}
        code = " ".join(each.code for each in module)
        return set() if _CUDA_SYNTAX.search(code) or templates.intersection(WORD.findall(code)) else module

    def _python_part(self, index: Conditions, module: set[Declaration]) -> set[Declaration]:
        """The declarations of Python's headers, if only the module needs them.

        Without them, every Python version shares the device passes.
        """
        if self._names_python(index, outside=module):
            return set()
        mixed = [each for each in index.declarations if each.file in self._for_host and "/torch/csrc/" in each.file]
        files = self._bindings.union(each.file for each in mixed if _BINDING.search(each.code))
        return {each for each in index.declarations if each.file in files and not each.is_on_device}
