"""What `init` finds in a project: its CUDA packages, their tests, and what their sources ask of torch and the GPU."""

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.compat import facts
from torchmatrix.sources.cpp_files import is_aside, own_cpp
from torchmatrix.sources.package import KNOWN_MODULES, Package, read_pyproject, table
from torchmatrix.sources.script import Script
from torchmatrix.sources.siblings import is_vendored
from torchmatrix.sources.source import Source
from torchmatrix.sources.system_libraries import SystemLibrary, system_libraries

_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_TEST_GROUPS = ("test", "tests", "testing")
_IN_EVERY_ENVIRONMENT = {"torch", "numpy", "packaging", "pip", "setuptools", "wheel", "pytest"}
_CUDA_SWITCH = r"(?!\w*(?:NO|SKIP|DISABLE)_)(?:[A-Z0-9_]+_)?(?:WITH_OPS|(?:WITH|USE|BUILD)_CUDA|CUDA_EXT)"
_CUDA_OPTION = r"--(?:cpp_ext|cuda_ext|(?:with[-_]|enable[-_])?cuda)"
_AMPERE = re.compile(r"nv_bfloat16|cp\.async|mma\.sync")


@dataclass(frozen=True)
class Tests:
    paths: list[str]
    support: list[str]
    """Other files that the tests need."""
    requires: list[str]
    unknown: list[str]
    """The modules that the tests import, and that no known package supplies."""


@dataclass(frozen=True)
class Needs:
    source: Source
    folders: list[str]

    @property
    def _root(self) -> Path:
        return self.source.tree.root

    @cached_property
    def _setup_code(self) -> str:
        return "\n".join(Script(self._root / folder / "setup.py").code for folder in self.folders)

    def tests(self, packages: list[Package]) -> Tests:
        """Find the packages' tests.

        Scripts that evaluate a model, and tests of code outside the wheels, do not count.
        """
        files = self.source.tree.files
        own = self._own_modules(packages)
        places = [posixpath.join(folder, "").removeprefix("./") for folder in self.folders]
        found: dict[str, set[str]] = {}
        for file in filter(_TEST_FILE.search, files):
            place = max((place for place in places if file.startswith(place)), key=len, default="")
            path = re.match(r"(?:[^/]+/)?tests?(?=/)|[^/]+$", file[len(place) :])
            script = Script(self._root / file)
            if path and not is_vendored(path[0]) and _holds_tests(script, is_loose=path[0].endswith(".py")):
                modules = {module.partition(".")[0] for module in script.imports()}
                if place in places or modules & own:
                    found.setdefault(place + path[0], set()).update(modules)
        beside = {PurePosixPath(file).stem for file in self.source.tree.under(found).files}
        beside |= {part for file in self.source.tree.under(found).files for part in PurePosixPath(file).parts}
        modules = set().union(*found.values()) - own - beside - sys.stdlib_module_names - _IN_EVERY_ENVIRONMENT - {""}
        declared = {need.name: str(need) for need in self._requirements(for_tests=True)}
        requires = {KNOWN_MODULES[module]: KNOWN_MODULES[module] for module in modules if module in KNOWN_MODULES}
        names = {"torch", "pytest", *(package.name for package in packages)}
        installed = {*declared, *(need.name for need in self._requirements(for_tests=False))}
        return Tests(
            sorted(found),
            [file for place in sorted({"", *places}) if (file := place + "conftest.py") in files],
            ["pytest", *(text for name, text in sorted((requires | declared).items()) if name not in names)],
            sorted(name for name in modules - KNOWN_MODULES.keys() if canonicalize_name(name) not in installed),
        )

    def torch_versions(self) -> SpecifierSet:
        """The torch versions that the packages' requirements allow."""
        needs = (need for need in self._requirements(for_tests=False) if need.name == "torch" and not need.marker)
        return SpecifierSet(",".join(str(each).partition("+")[0] for need in needs for each in need.specifier))

    def system_libraries(self) -> list[SystemLibrary]:
        return system_libraries(self.source.tree, self._code)

    def needs_ampere(self) -> str | None:
        """A file that uses a feature of sm_80 and has no check of the arch, if there is one."""
        found = (file for file, text in self._code.items() if _AMPERE.search(text) and "__CUDA_ARCH__" not in text)
        return next(found, None)

    def variables(self) -> dict[str, str]:
        """The variables that the build seems to need: setup.py's own switches."""
        text = self._setup_code
        switches = re.findall(r"""["'](\w+_FORCE_BUILD)["'](.*)""", text)
        found = {name: next(iter(re.findall(r"""== *["'](\w+)["']""", rest)), "1") for name, rest in switches}
        for name, rest in re.findall(
            rf"""(?:getenv\(|environ\.get\(|environ\[)\s*["']({_CUDA_SWITCH})["'](.*)""", text
        ):
            found[name] = next(iter(re.findall(r"""(?i)== *["'](true|on|yes)["']""", rest)), "1")
        found |= {name: "{archs.numbers}" for name in ("TCNN_CUDA_ARCHITECTURES",) if name in text}
        return {name: value for name, value in found.items() if name not in facts.build_switches()}

    def setup_args(self) -> list[str]:
        """The options of its setup scripts that turn the CUDA part on."""
        return list(dict.fromkeys(re.findall(rf"""["']({_CUDA_OPTION})["'] (?:not )?in sys\.argv""", self._setup_code)))

    def obstacles(self) -> Iterator[str]:
        """Yield the faults of the project that only a patch can fix."""
        for file in (posixpath.normpath(f"{folder}/setup.py") for folder in self.folders):
            script = Script(self._root / file)
            faults = ["cannot be read as Python 3"] * script.is_unreadable
            lines = (line for each in script.keyword("install_requires") for line in each.splitlines())
            for text in (line.partition("#")[0] for line in lines):
                try:
                    Requirement(text.strip() or "0")
                except InvalidRequirement:
                    faults.append(f"has {text!r} in `install_requires`, which installers cannot read")
            yield from (f"{file} {fault}. Correct it, or add a patch to `build.patches`" for fault in faults)

    @cached_property
    def _code(self) -> dict[str, str]:
        return own_cpp(self.source.tree, self.folders)

    def _own_modules(self, packages: list[Package]) -> set[str]:
        own = {package.name.replace("-", "_") for package in packages}
        for folder in self.folders:
            script = Script(self._root / folder / "setup.py")
            own |= set(re.findall(r"""Extension\(\s*(?:name\s*=\s*)?["'](\w+)""", script.text))
            inits = (init for glob in ("*/__init__.py", "src/*/__init__.py") for init in script.path.parent.glob(glob))
            own |= {init.parent.name for init in inits}
        return own

    def _requirements(self, *, for_tests: bool) -> Iterator[Requirement]:
        for folder in (self._root / folder for folder in self.folders):
            for text in _test_lines(folder) if for_tests else _run_lines(folder):
                try:
                    need = Requirement(str(text).partition(" #")[0].strip())
                except InvalidRequirement:
                    continue
                need.name = canonicalize_name(need.name)
                if not need.url:
                    yield need


def cuda_folders(source: Source) -> list[str]:
    """The package folders that compile CUDA. Examples count only if nothing else does, and vendored code never."""
    found = [folder for folder in source.package_folders() if _compiles_cuda(source, folder)]

    def is_vendored_by(folder: str, outer: str) -> bool:
        return PurePosixPath(outer) in PurePosixPath(folder).parents and is_vendored(posixpath.relpath(folder, outer))

    found = [folder for folder in found if not any(is_vendored_by(folder, outer) for outer in found)]
    return [folder for folder in found if not is_aside(folder)] or found


def one_of_each_name(packages: Iterable[Package], warnings: list[str]) -> list[Package]:
    kept: dict[str, Package] = {}
    for package in packages:
        if (first := kept.setdefault(package.name, package)) is not package:
            warnings.append(f"{package.subdirectory} was left out: {first.subdirectory} builds {package.name} too")
    return list(kept.values())


def reaches_outside(folder: Path) -> bool:
    """Whether its build seems to read files above its own folder."""
    text = "".join(Script(folder / name).text for name in ("setup.py", "CMakeLists.txt"))
    signs = r"""["'/\s(]\.\.["'/]|dirname\((os\.path\.)?dirname\(|\.parent\.parent|\.parents\[[1-9]"""
    # `cmake ..` looks up from a build folder, and stays inside.
    return re.search(signs, re.sub(r"""cmake["', ]+\.\.""", "", text)) is not None


def _compiles_cuda(source: Source, folder: str) -> bool:
    place = source.tree.root / folder
    script = Script(place / "setup.py")
    # Imports are ignored, because CPU-only scripts are often copies that still import CUDAExtension.
    code = re.sub(r"(?m)^[ \t]*from \S+ import (?!.*\bas\b)(?:\([^)]*\)|[^;\n]*)", "", script.code)
    if re.search(r"""CUDAExtension|\bnvcc\b|\.cu["']|\n_calls\.(run|build_ffi)\(""", code):
        return True
    if not any(file.endswith(".cu") for file in source.tree.under([folder]).files):
        return False
    # This is a Cython module beside kernels that something else builds.
    if ".pyx" in code and not re.search(r"(?i)cuda|cmake|skbuild", code):
        return False
    if re.search(r"ext_modules|skbuild|cmake", script.code):
        return True
    backend = str(table(read_pyproject(place), "build-system").get("build-backend", "setuptools"))
    return re.match(r"scikit_build|mesonpy", backend) is not None


def _holds_tests(script: Script, *, is_loose: bool) -> bool:
    """Whether a script holds tests. Outside a test folder, `def test(model, loader)` is an evaluation loop."""
    if is_loose and not re.search(r"\b(pytest|unittest|hypothesis)\b", script.text):
        return re.search(r"^\s*def test\w*\(\s*(self\s*)?(\)|\w+\s*=)", script.text, re.MULTILINE) is not None
    return re.search(r"^\s*def test", script.text, re.MULTILINE) is not None


def _run_lines(folder: Path) -> Iterator[object]:
    yield from table(read_pyproject(folder), "project").get("dependencies", [])
    script = Script(folder / "setup.py")
    yield from script.keyword("install_requires")
    if "install_requires" in script.code and "requirements.txt" in script.code:
        yield from Script(folder / "requirements.txt").text.splitlines()


def _test_lines(folder: Path) -> Iterator[object]:
    pyproject, script = read_pyproject(folder), Script(folder / "setup.py")
    yield from script.keyword("tests_require")
    for name in _TEST_GROUPS:
        yield from script.keyword("extras_require", name)
        yield from table(table(pyproject, "project"), "optional-dependencies").get(name, [])
        yield from table(pyproject, "dependency-groups").get(name, [])
        for file in ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt"):
            yield from Script(folder / file.format(name)).text.splitlines()
        yield from Script(folder / name / "requirements.txt").text.splitlines()
