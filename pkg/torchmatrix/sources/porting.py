"""Turn what a build mended on the fly into edits of the sources, so that they build without the tool."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torchmatrix import __version__
from torchmatrix.compat import facts, old_code
from torchmatrix.compat.arch import Arch
from torchmatrix.compat.old_code import Rule
from torchmatrix.compat.targets import obstacle
from torchmatrix.files.atomic import fingerprint
from torchmatrix.files.tree import Tree
from torchmatrix.inside.shared.cpp_text import without_comments
from torchmatrix.inside.shared.layout import HEADERS, PORTED_HEADERS
from torchmatrix.matrix.combination import Combination
from torchmatrix.sources.cpp_files import CPP_ENDINGS, read_cpp, rewrite
from torchmatrix.sources.old_cpp import apply_patch
from torchmatrix.sources.source import Change
from torchmatrix.sources.stage import Edit

_SCRIPT = re.compile(r"(?i)(?:.*/)?(?:setup\w*\.py|build\w*\.py|.*makefile.*|.*\.mk|.*\.sh|CMakeLists\.txt)")
_BOM = "\xef\xbb\xbf"
# Python allows a docstring, comments and __future__ imports alone ahead of the first other import.
_FIRST_IMPORT = r"(?m)^(?=import |from (?!__future__))"


@dataclass(frozen=True)
class Mended:
    """One adjustment of a build."""

    kind: str
    note: str
    files: Sequence[str]
    package: str
    """The folder of the package that was built."""


def port_edits(tree: Tree, mended: Iterable[Mended], combination: Combination, *, is_retry: bool) -> list[Edit]:
    """A rule's own patch is tried first. With `is_retry`, that was not enough, and its header is copied in."""
    context = [combination.id, str(combination.code), is_retry, old_code.digest(), __version__]
    changes = ((each, Change(f"port {each.kind}", each.note, fingerprint([each, context]))) for each in mended)
    return [Edit(change, partial(_port, tree, each, combination, is_retry)) for each, change in changes]


def _port(tree: Tree, mended: Mended, combination: Combination, is_retry: bool, root: Path) -> None:
    scripts = [file for file in tree.files if _SCRIPT.fullmatch(file) and (root / file).is_file()]
    for pattern, replacement in _script_changes(mended, combination):
        for file in scripts:
            rewrite(root / file, partial(re.sub, pattern, replacement))
    if mended.kind == "relative_include" and (script := root / mended.package / "setup.py").is_file():
        rewrite(script, partial(with_absolute_include, mended.note.removeprefix("-I").partition(" is looked for")[0]))
    rule = old_code.rules().get(mended.kind)
    if rule is None:
        return
    sources = [file for file in tree.files if file.endswith(CPP_ENDINGS) and (root / file).is_file()]
    users = [file for file in sources if rule.use_in(without_comments(read_cpp(tree, file)))]
    if rule.kind == "header":
        for file in sources:
            _redirect_includes(rule, file, mended.package, root)
    elif rule.patch and not rule.in_copy and users and not is_retry:
        apply_patch(rule, users, root)
    elif include := next((shim.include for shim in rule.shims(mended.kind) if shim.note == mended.note), ""):
        for file in set(mended.files).intersection(sources):
            line = f"#include {_named_from(file, include, mended.package, root)}"
            rewrite(root / file, partial(_with_first_line, line))
    if rule.flags and (script := root / mended.package / "setup.py").is_file():
        rewrite(script, partial(_with_flags, rule))


def _script_changes(mended: Mended, combination: Combination) -> list[tuple[str, str]]:
    if mended.kind == "std" and (raised := re.match(r"(-\S+\+\+\w+) became (\S+),", mended.note)):
        old, new = (flag.partition("=")[2] for flag in raised.groups())
        return [(rf"(?<=std=){re.escape(old)}\b", new)]
    if mended.kind == "archs" and mended.note.startswith("the hard-coded"):
        asked = set(re.findall(r"(?:sm|compute)_([0-9]+)", mended.note.partition(" became ")[0]))
        gone = [number for number in asked if obstacle(Arch.parse(number), combination.cuda, combination.torch)]
        return [(rf"\b(sm|compute)_{number}\b", rf"\1_{combination.code.sass[-1].number}") for number in sorted(gone)]
    if mended.kind == "cxx11-abi" and (build := facts.builds().get((combination.torch, combination.cuda))):
        return [(r"(?<=_GLIBCXX_USE_CXX11_ABI=)[01]", "0" if build.cxx11_abi is False else "1")]
    if mended.kind == "werror":
        return [(r"(?<![\w-])-Werror(?=[\"'\s,])(?![\"',\s]+(?:all-warn|cross-exec))", "-Wno-error")]
    return [(r"""(?<=["'])nvToolsExt(?=["'])|(?<=-l)nvToolsExt\b""", "dl")] if mended.kind == "nvtx-library" else []


def with_absolute_include(folder: str, script: str) -> str:
    """Where the script names the folder in a flag, or in a list whose name has `include`."""
    name = re.escape(folder)
    text = re.sub(rf"""(["'])-I({name})\1""", r"\1-I\1 + os.path.abspath(\1\2\1)", script)
    listed = rf"""(?i)(include\w*["']?\s*(?:\+?=|:|\.append\(|\.extend\()\s*(?:\[(?:[^\]]*?,)??\s*)?)((["']){name}\3)"""
    text = re.sub(listed + r"(?=\s*[,\])])", r"\1os.path.abspath(\2)", text)
    if text == script or re.search(r"(?m)^import (?:[\w.]+, *)*os\b(?!\S* as )", text):
        return text
    return re.sub(_FIRST_IMPORT, f"import os{_line_end(text)}", text, count=1)


def _redirect_includes(rule: Rule, file: str, package: str, root: Path) -> None:
    def redirected(match: re.Match[str]) -> str:
        # A header belongs to the first row that names it.
        headers = (each for each in old_code.rules().values() if each.kind == "header")
        if next((each for each in headers if re.fullmatch(each.name, match[2])), None) is not rule:
            return match[0]
        return match[1] + _named_from(file, re.sub(rule.name, rule.include, match[2], count=1), package, root)

    rewrite(root / file, partial(re.sub, r'(#[ \t]*include[ \t]*)[<"]([^>"\n]+)[>"]', redirected))


def _named_from(file: str, include: str, package: str, root: Path) -> str:
    """How `file` names a header. One of the tool's own is copied into the package first."""
    if include.startswith("<"):
        return include
    _copy_header(include, root / package / PORTED_HEADERS)
    return f'"{posixpath.relpath(posixpath.join(package, PORTED_HEADERS, include), posixpath.dirname(file) or ".")}"'


def _copy_header(name: str, folder: Path) -> None:
    text = Path(HEADERS, name).read_text(encoding="utf-8")
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"// SPDX-License-Identifier: Apache-2.0\n{text}", encoding="utf-8")
    for other in re.findall(r'#include "(.+)"', text):
        _copy_header(other, folder)


def _with_first_line(line: str, text: str) -> str:
    body = text.removeprefix(_BOM)
    return text if line in text else text[: len(text) - len(body)] + line + _line_end(text) + body


def _with_flags(rule: Rule, text: str) -> str:
    """They go into the variables that the compilers read, which works however the script makes its own flags."""
    lines = ["import os"]
    if flags := " ".join(flag for flag in rule.flags.get("nvcc", []) if not flag.startswith("-std")):
        lines.append(f'os.environ["NVCC_APPEND_FLAGS"] = os.environ.get("NVCC_APPEND_FLAGS", "") + " {flags}"')
    for folder in (flag.removeprefix("-isystem") for flag in rule.flags.get("gcc", [])):
        path = folder.replace("{cuda_home}", "{CUDA_HOME}") + os.pathsep
        lines.append("from torch.utils.cpp_extension import CUDA_HOME")
        lines.append(f'os.environ["CPATH"] = (f"{path}" + os.environ.get("CPATH", "")).rstrip(":")')
    if not lines[1:] or lines[-1] in text:
        return text
    return re.sub(_FIRST_IMPORT, lambda _: "".join(line + _line_end(text) for line in lines), text, count=1)


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
