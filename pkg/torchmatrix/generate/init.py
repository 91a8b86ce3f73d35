"""`init`: a first matrix.yaml and noxfile.py for an existing project."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch
from torchmatrix.compat.targets import obstacle
from torchmatrix.compat.versions import order
from torchmatrix.errors import BadInput
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.matrix.project import LocalProject
from torchmatrix.matrix.settings import MendSettings
from torchmatrix.sources.mending import with_packages
from torchmatrix.sources.needs import Needs, Tests, cuda_folders, one_of_each_name, reaches_outside
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source, open_source

NOXFILE = "from torchmatrix.sessions import register\n\nregister()\n"
_UPDATE = "`git submodule update --init --recursive`"
_ARCHS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120")


@dataclass(frozen=True)
class Started:
    written: list[Path]
    packages: list[Package]
    tests: list[str]
    warnings: list[str]


def start(folder: Path, installed: Interpreter | None = None) -> Started:
    """Never overwrites a file. `installed` is the user's own Python."""
    matrix, noxfile = folder / "matrix.yaml", folder / "noxfile.py"
    if not folder.is_dir():
        raise BadInput("there is no such folder", "Name the folder of a project.", place=str(folder))
    if os.path.lexists(matrix):
        raise BadInput("it exists already", "Edit it, or remove it and run this again.", place=str(matrix))
    source, folders = _find_packages(folder.resolve())
    warnings = [f"the submodule {path} is empty; run {_UPDATE}" for path in source.empty_submodules]
    packages = one_of_each_name(map(source.package, folders), warnings)
    needs = Needs(source, [package.subdirectory for package in packages])
    warnings += needs.obstacles()
    tests = needs.tests(packages)
    lines = [
        "version: 1",
        *_place_lines(os.path.relpath(source.origin or source.tree.root, folder.resolve()), needs.folders),
        *_combination_lines(needs, installed, warnings),
        *_build_lines(needs),
        *_test_lines(tests, warnings),
    ]
    files = {matrix: "\n".join(lines) + "\n"}
    if os.path.lexists(noxfile):
        warnings.append(f"{noxfile} was left alone. For the sessions, add this to it:\n{NOXFILE.strip()}")
    else:
        files[noxfile] = NOXFILE
    for path, text in files.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return Started(list(files), packages, tests.paths, warnings)


def _find_packages(folder: Path) -> tuple[Source, list[str]]:
    source = _opened(folder)
    folders = cuda_folders(source)
    if not folders:
        cause = "no setup.py or pyproject.toml here compiles CUDA"
        fix = source.what_instead() or "Name the folder of the extension, or write matrix.yaml by hand."
        raise BadInput(cause, fix, place=str(folder))
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)
    if top != folder and "." in folders and reaches_outside(folder):
        whole = _opened(top)
        moved = [(folder / each).relative_to(top).as_posix() for each in folders]
        if set(moved) <= set(whole.package_folders()):
            return whole, moved
    return source, folders


def _opened(folder: Path) -> Source:
    return with_packages(open_source(LocalProject("."), folder), MendSettings().rules({}))


def _place_lines(project: str, folders: list[str]) -> list[str]:
    lines = [f"project: {_quoted(project)}"] if project != "." else []
    return lines + ([f"subdirectory: {_listed(folders)}"] if folders != ["."] else [])


def _combination_lines(needs: Needs, installed: Interpreter | None, warnings: list[str]) -> list[str]:
    combination = _combination(needs, installed, warnings)
    cuda, torch = combination["cuda"], combination["torch"]
    if order(cuda) < (12,) and not facts.toolkits()[cuda].redist:
        warnings.append(f"torch {torch} takes CUDA {cuda}, which needs Docker, Podman or that toolkit installed")
    ampere = needs.needs_ampere()
    archs = [name for name in _ARCHS[bool(ampere) :] if obstacle(Arch.parse(name), cuda, torch) is None]
    lines = [f"# {_quoted(ampere)} seems to need sm_80 or newer."] if ampere else []
    keys = ", ".join(f'{key}: "{value}"' for key, value in combination.items())
    return [*lines, f"archs: {_listed(archs or _ARCHS[:1])}", "combinations:", f"  - {{{keys}}}"]


def _combination(needs: Needs, installed: Interpreter | None, warnings: list[str]) -> dict[str, str]:
    """The installed torch, unless it is too old for the project. Else a current one."""
    asked = needs.torch_versions()
    torch, cuda = _current_build(asked)
    chosen = {"cuda": cuda, "torch": torch}
    if installed and installed.torch_release and installed.cuda_release:
        own = installed.torch_release
        if (own, installed.cuda_release) not in facts.builds():
            warnings.append(f"the installed torch {installed.torch} is no known release, so {torch} was chosen")
        elif own not in asked and any(order(each.version) > order(own) for each in asked if each.operator[0] in ">=~"):
            warnings.append(f"the project asks for torch{asked}, so {torch} was chosen over the installed {own}")
        else:
            chosen = {"cuda": installed.cuda_release, "torch": own, "python": installed.python}
    if chosen["torch"] not in asked:
        warnings.append(f"the project asks for torch{asked}, and is built for {chosen['torch']} all the same")
    return chosen


def _current_build(asked: SpecifierSet) -> tuple[str, str]:
    """PyPI's newest torch that has an official image, and its CUDA. A later one if the project asks for that."""
    on_pypi = sorted((pair for pair, build in facts.builds().items() if build.on_pypi), key=lambda pair: order(pair[0]))
    usual = [pair for pair in on_pypi if pair in facts.images() and facts.builds()[pair].code][-1]
    return next((pair for pair in on_pypi[on_pypi.index(usual) :] if pair[0] in asked), usual)


def _build_lines(needs: Needs) -> list[str]:
    lines = [f"    {name}: {json.dumps(value)}" for name, value in needs.variables().items()]
    lines = ["  env:", *lines] if lines else []
    if options := needs.setup_args():
        lines.append(f"  setup_args: {json.dumps(options)}")
    if packages := [library.apt for library in needs.system_libraries() if not library.is_conditional]:
        lines.append(f"  apt: {_listed(packages)}")
    return ["build:", *lines] if lines else []


def _test_lines(tests: Tests, warnings: list[str]) -> list[str]:
    if not tests.paths:
        return [
            "# No tests were found. With some:",
            "# test: {command: pytest tests, requires: pytest, sources: tests}",
        ]
    if tests.unknown:
        warnings.append(f"the tests import {', '.join(tests.unknown)}: add what has that to `test.requires`")
    # Two folders may each hold a test_ops.py.
    apart = ["--import-mode=importlib"] if len(tests.paths) > 1 else []
    return [
        "test:",
        f"  command: {_quoted(shlex.join(['pytest', *apart, *tests.paths]))}",
        f"  requires: {_listed(tests.requires)}",
        f"  sources: {_listed([*tests.paths, *tests.support])}",
    ]


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, texts))}]"


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"(?!(?i:null|true|false)$)[A-Za-z.][\w./=-]*( [\w./=-]+)*", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
