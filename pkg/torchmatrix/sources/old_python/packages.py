"""Give a setup.py to each folder that builds an extension in another way, so that it is a package like any other."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from torchmatrix.inside.shared.old_python import Module
from torchmatrix.matrix.project import GitProject, PypiProject
from torchmatrix.sources.old_python.texts import Rewrite, Texts
from torchmatrix.sources.script import SUPPLIED, Script
from torchmatrix.sources.source import Source

_FILES = Path(__file__).with_name("supplied")
_CUDA = re.compile(r"""CUDAExtension\(|\.cu["']""")
_OTHER_PLATFORM = re.compile(r"(?i)(?<![a-z])(win(dows)?|mac(os)?|osx|rocm|hip|amd|old|bak|backup)(?![a-z])")
_PROGRAM = re.compile(r"(?i)(test|demo|train|main|eval|example|build|setup|bench)")
_LAST_LINE = "_calls.setup("


def join_scripts(texts: Texts, source: Source, folders: Collection[str] | None) -> None:
    """For a build script under another name, and for several calls of setup()."""
    others: dict[str, list[str]] = {}
    for file in texts.files:
        folder, name = _folder(file), posixpath.basename(file)
        if not file.endswith(".py") or "setup(" not in texts[file] or (folders is not None and folder not in folders):
            continue
        script = Script(source.tree.root / file)
        if name == "setup.py" and script.calls_setup_again and SUPPLIED not in texts[file]:
            others.setdefault(folder, [])
        elif name != "setup.py" and _builds_cuda_here(script) and not _is_cuda_package(texts, source, folder):
            others.setdefault(folder, []).append(name)
    rewrites: dict[str, Rewrite] = {}
    for folder, names in others.items():
        setup, scripts = _in(folder, "setup.py"), [Script(source.tree.root / folder / name) for name in names]
        if setup not in texts.files and len(scripts) == 1 and not scripts[0].calls_setup_again:
            rewrites[setup] = partial(_constant, texts[_in(folder, names[0])])
            continue
        name = next((name for script in scripts for name in script.keyword("name")), "")
        defaults = f"name={name!r}" if name and setup not in texts.files else ""
        lines = [f"_calls.run({name!r})" for name in names]
        rewrites |= {setup: partial(_with_calls, [], lines, defaults), **_supplied(folder, ["calls.py"])}
    texts.rewrite("setup-scripts", rewrites)


def wrap_ffi(texts: Texts, source: Source, folders: Collection[str] | None) -> None:
    """For the scripts that call torch.utils.ffi's create_extension."""
    roots: dict[str, list[str]] = {}
    for file in texts.files:
        may_call = file.endswith(".py") and "create_extension" in texts[file]
        if may_call and any(Module(texts[file]).calls(r"torch\.utils\.ffi\.create_extension")):
            roots.setdefault(_root(texts, file), []).append(file)
    rewrites: dict[str, Rewrite] = {}
    for root, scripts in roots.items():
        setup = _in(root, "setup.py")
        # Beside a newer binding, the old one is a leftover.
        is_done = "_calls.build_ffi(" in texts[setup] or "CUDAExtension(" in Module(texts[setup]).code
        if is_done or (folders is not None and root not in folders):
            continue
        project = _project_name(source)
        if root == "." and any(_folder(script) == "." and _is_package(texts, script) for script in scripts):
            tops, name = ["."], re.sub(r"\W", "_", project)
            more = f", package_dir={{{name!r}: '.'}}"
        else:
            tops, more = sorted({top for script in scripts for top in _tops(texts, root, script)}), ""
            whole = project if len(roots) == 1 or root == "." else f"{project}-{root}"
            name = tops[0] if len(tops) == 1 and tops[0][0] != "_" else whole
        defaults = f"name={re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')!r}, version='0'{more}"
        inner = [posixpath.relpath(script, root) for script in scripts if script != setup]
        lines = [f"_calls.build_ffi({inner!r}, tops={tops!r})"]
        is_named = any(Script(source.tree.root / setup).keyword("name"))
        rewrites[setup] = partial(_with_calls, [f"import {SUPPLIED}.ffi"], lines, "" if is_named else defaults)
        rewrites |= _supplied(root, sorted(file.name for file in _FILES.iterdir() if file.is_file()))
    texts.rewrite("ffi", rewrites)


def _builds_cuda_here(script: Script) -> bool:
    return bool(_CUDA.search(script.code)) and script.calls_setup and not _OTHER_PLATFORM.search(script.path.name)


def _is_cuda_package(texts: Texts, source: Source, folder: str) -> bool:
    """Whether this folder, or one above it, already builds the CUDA sources."""
    for place in _upwards(folder):
        scripts = Script(source.tree.root / place / "setup.py").reach()[0]
        if any(_CUDA.search(script.code) for script in scripts if script is scripts[0] or place == folder):
            return True
    return re.search(r"""build-backend\s*=\s*["'](?!setuptools)""", texts[_in(folder, "pyproject.toml")]) is not None


def _root(texts: Texts, script: str) -> str:
    """The folder whose setup.py names the script, or else the one that its modules are imported from."""
    for folder in _upwards(_folder(script)):
        setup, inner = texts[_in(folder, "setup.py")], posixpath.relpath(script, folder)
        names_it = inner in setup or inner.removesuffix(".py").replace("/", ".") in setup
        if inner == "setup.py" or ("cffi_modules" in setup and names_it):
            return folder
    # An absolute import through the script's folder tells best, since old packages often lack an __init__.py.
    parts, top = PurePosixPath(script).parent.parts, _extension_top(texts[script])
    code = "\n".join(texts[file] for file in _python_files(texts, "."))
    for at in range(len(parts)):
        through = re.escape(".".join(parts[at:])) + (rf"(\.|\s+import\s+){top}" if at == len(parts) - 1 else "")
        if re.search(rf"(?m)^\s*(from|import)\s+{through}\b", code):
            return "/".join(parts[:at]) or "."
    if not _is_package(texts, script):
        return _folder(script)
    above = list(_upwards(_folder(script)))[1:]
    return next((folder for folder in above if _in(folder, "__init__.py") not in texts.files), ".")


def _is_package(texts: Texts, script: str) -> bool:
    """Whether the script's folder is imported as a package."""
    folder, top = _folder(script), _extension_top(texts[script])
    code = "\n".join(texts[file] for file in _python_files(texts, folder))
    if re.search(rf"(?m)^\s*from\s+\.+{top}\b", code):
        return True
    return _in(folder, "__init__.py") in texts.files and not re.search(rf"(?m)^\s*(from|import)\s+{top}\b", code)


def _tops(texts: Texts, root: str, script: str) -> set[str]:
    """The top-level modules and packages that hold the extension, or that import it however indirectly."""
    if _folder(script) != root:
        return {PurePosixPath(posixpath.relpath(script, root)).parts[0]}
    tops = {_extension_top(texts[script])}
    while True:
        imports = re.compile(rf"(?m)^\s*(from|import)\s+({'|'.join(tops)})\b")
        users = (posixpath.relpath(file, root) for file in _python_files(texts, root) if imports.search(texts[file]))
        found = {file.partition("/")[0].removesuffix(".py") for file in users}
        if not (new := {top for top in found - tops if top.isidentifier() and not _PROGRAM.match(top)}):
            return tops
        tops |= new


def _extension_top(script: str) -> str:
    named = re.search(r"""create_extension\(\s*(?:name\s*=\s*)?["'](\w+)""", script)
    return named[1] if named else "_ext"


def _project_name(source: Source) -> str:
    if isinstance(source.project, PypiProject):
        return source.project.name
    if isinstance(source.project, GitProject):
        return source.project.url.rstrip("/").rpartition("/")[2].removesuffix(".git")
    if source.revision:
        return re.sub(r"(\.tar)?\.\w+$", "", posixpath.basename(source.project.path))
    return (source.origin or source.tree.root).name


def _with_calls(first: list[str], last: list[str], defaults: str, text: str) -> str:
    """A setup.py whose calls of setup() are gathered, and made as one at its end."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if _LAST_LINE not in text:
        start = ["import os", "import sys", "", "sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))"]
        start += [f"from {SUPPLIED}.calls import Calls", "", "_calls = Calls()", "", ""]
        at = _first_statement(text)
        text = (
            f"{text[:at]}{newline.join(start)}{text[at:]}".rstrip() + f"{newline * 2}{_LAST_LINE}{defaults}){newline}"
        )
    for anchor, lines in ((f"from {SUPPLIED}.calls", first), (_LAST_LINE, last)):
        text = text.replace(anchor, "".join(line + newline for line in lines) + anchor, 1)
    return text


def _first_statement(text: str) -> int:
    """Where the code starts, after the docstring and imports from __future__."""
    for node in Module(text).tree.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and not (isinstance(node, ast.ImportFrom) and node.module == "__future__"):
            return sum(len(line) + 1 for line in text.split("\n")[: node.lineno - 1]) or text.startswith("\ufeff")
    return 0


def _supplied(folder: str, names: list[str]) -> dict[str, Rewrite]:
    return {_in(folder, f"{SUPPLIED}/{name}"): partial(_constant, (_FILES / name).read_text()) for name in names}


def _constant(text: str, _old: str) -> str:
    return text


def _python_files(texts: Texts, folder: str) -> Iterator[str]:
    return (file for file in texts.files if file.endswith(".py") and (folder == "." or file.startswith(f"{folder}/")))


def _upwards(folder: str) -> Iterator[str]:
    return map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents))


def _folder(file: str) -> str:
    return posixpath.dirname(file) or "."


def _in(folder: str, name: str) -> str:
    return posixpath.normpath(f"{folder}/{name}")
