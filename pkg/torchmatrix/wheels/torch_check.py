"""Put `inside.shared.torch_check` into a wheel, so that an import that fails under another torch says why."""

import codecs
import io
import tokenize
from collections.abc import Mapping
from importlib.resources import files

from torchmatrix.wheels.layout import installed_path, is_in_site, module_name, packages_among, root_of
from torchmatrix.wheels.supplied import is_supplied
from torchmatrix.wheels.wheel import Wheel

_MODULE = "_torch_check"
_FACTS = "_WHEEL: dict[str, Any] = {}"
_IMPORT = f"""\
try:  # Added by torchmatrix, to explain an import that fails because torch was changed.
    from . import {_MODULE}
except Exception:
    pass
""".encode()


def add_torch_check(wheel: Wheel, facts: Mapping[str, object]) -> None:
    """A package imports the check itself. A module in no package has no code to do so, and gets a .pth file."""
    members = {installed_path(path): path for path in wheel.files() if is_in_site(path)}
    packages = packages_among(members)
    in_packages: dict[str, list[str]] = {}
    outside = []
    for binary in wheel.binaries:
        root = root_of(path := installed_path(binary.path), packages)
        if root is None or path not in members or not any(map(is_supplied, binary.needed)):
            continue
        name = module_name(path) if any(symbol.startswith("PyInit") for symbol in binary.defined) else None
        if f"{root.path}/__init__.py" in members and root.is_package:
            in_packages.setdefault(root.path, []).extend(filter(None, [name]))
        elif name:
            outside.append(name)
    for package, modules in in_packages.items():
        init = wheel.root / members[f"{package}/__init__.py"]
        if not any(module_name(path) == f"{package.replace('/', '.')}.{_MODULE}" for path in members):
            init.write_bytes(with_import(init.read_bytes()))
            init.with_name(f"{_MODULE}.py").write_bytes(_check({**facts, "modules": modules}))
    if outside:
        module, hook = start_up_files(wheel)
        (wheel.root / module).write_bytes(_check({**facts, "modules": outside}))
        (wheel.root / hook).write_text(f"import {module.removesuffix('.py')}\n")


def start_up_files(wheel: Wheel) -> tuple[str, str]:
    """The check for modules in no package, and the .pth file that imports it."""
    return f"_{wheel.identifier}{_MODULE}.py", f"_{wheel.identifier}{_MODULE}.pth"


def with_import(code: bytes) -> bytes:
    """The code with an import of the check as early as it may come: after the docstring and `__future__`."""
    mark = codecs.BOM_UTF8 if code.startswith(codecs.BOM_UTF8) else b""
    lines = io.BytesIO(code.removeprefix(mark)).readlines()
    try:
        line = _first_statement(code)
    except (SyntaxError, UnicodeError, tokenize.TokenError):
        return code
    before, after = b"".join(lines[:line]), b"".join(lines[line:] if line is not None else [])
    return mark + before + b"\n" * (before[-1:] not in b"\n") + _IMPORT + after


def _first_statement(code: bytes) -> int | None:
    """The index of its line. Only tokens are read, and only so far, since the code may be for a later Python."""
    start: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(io.BytesIO(code).readline):
        if token.type in (tokenize.ENCODING, tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER):
            continue
        start.append(token)
        if len(start) == 2:
            is_text = start[0].type == tokenize.STRING or start[0].string == "("
            if not is_text and [each.string for each in start] != ["from", "__future__"]:
                return start[0].start[0] - 1
        if token.type == tokenize.NEWLINE:
            start = []
    return None


def _check(facts: Mapping[str, object]) -> bytes:
    code = files("torchmatrix.inside.shared").joinpath("torch_check.py").read_text(encoding="utf-8")
    assert _FACTS in code
    return code.replace(_FACTS, f"{_FACTS.removesuffix('{}')}{dict(facts)!a}").encode()
