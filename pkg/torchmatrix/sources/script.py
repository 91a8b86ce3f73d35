"""What a setup.py says, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeGuard

SUPPLIED = "_legacy_build"
"""The folder, beside a setup.py, of the code that an edit has given it."""

_MAX_MODULES = 200


@dataclass(frozen=True)
class Script:
    path: Path

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig", errors="replace") if self.path.is_file() else ""

    @cached_property
    def _syntax(self) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError):
            # The build will report the error, under the Python version that the script is meant for.
            return ast.Module([], [])

    @property
    def code(self) -> str:
        """The text without its comment lines, where old scripts keep what they no longer do."""
        return re.sub(r"(?m)^[ \t]*#.*", "", self.text)

    @property
    def is_unreadable(self) -> bool:
        return not self._syntax.body and bool(self.code.strip())

    @property
    def calls_setup(self) -> bool:
        return any(_is_setup(node) and node.keywords for node in ast.walk(self._syntax))

    @property
    def calls_setup_again(self) -> bool:
        """Whether it calls `setup()` twice in a row, or in a loop."""
        for node in ast.walk(self._syntax):
            body = getattr(node, "body", None)
            statements = [each.value for each in body if isinstance(each, ast.Expr)] if isinstance(body, list) else []
            if sum(_is_setup(each) and bool(each.keywords) for each in statements) > (not isinstance(node, ast.For)):
                return True
        return False

    def keyword(self, name: str, key: str | None = None) -> Iterator[str]:
        """The literal text given to `setup(name=...)`, or under `key` in that, directly or through a variable."""
        for call in ast.walk(self._syntax):
            if _is_setup(call):
                values = [self._resolved(keyword.value) for keyword in call.keywords if keyword.arg == name]
                if key is not None:
                    tables = (zip(each.keys, each.values, strict=True) for each in values if isinstance(each, ast.Dict))
                    values = [self._resolved(value) for pairs in tables for at, value in pairs if _text(at) == key]
                for value in values:
                    yield from filter(None, map(_text, getattr(value, "elts", [value])))

    def scm_options(self) -> dict[str, object]:
        """What it passes to setuptools-scm, as `use_scm_version` or to `get_version`. A computed value is `...`."""
        pairs: list[tuple[str | None, ast.expr]] = []
        for call in (node for node in ast.walk(self._syntax) if isinstance(node, ast.Call)):
            if ast.unparse(call.func).rpartition(".")[2] == "get_version":
                pairs += [(keyword.arg, keyword.value) for keyword in call.keywords]
            for given in (self._resolved(each.value) for each in call.keywords if each.arg == "use_scm_version"):
                if isinstance(given, ast.Dict):
                    pairs += zip(map(_text, given.keys), given.values, strict=True)
                elif isinstance(given, ast.Call) and ast.unparse(given.func) == "dict":
                    pairs += [(keyword.arg, keyword.value) for keyword in given.keywords]
                elif not isinstance(given, ast.Constant):
                    pairs.append(("version_scheme", given))
        return {name: _literal(self._resolved(value)) for name, value in pairs if name}

    def _resolved(self, value: ast.expr) -> ast.expr:
        return self._assigned.get(value.id, value) if isinstance(value, ast.Name) else value

    @cached_property
    def _assigned(self) -> dict[str, ast.expr]:
        return {
            target.id: node.value
            for node in ast.walk(self._syntax)
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Name)
        }

    def imports(self, *, at_top_only: bool = False) -> Iterator[str]:
        """Yield the dotted names that it imports, with the dots of a relative one. `from a import b` gives `a.b`."""
        for node in ast.iter_child_nodes(self._syntax) if at_top_only else ast.walk(self._syntax):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                stem = "." * node.level + (f"{node.module}." if node.module else "")
                yield from (stem + alias.name for alias in node.names)

    def reach(self) -> tuple[list["Script"], set[str]]:
        """This script and the project's modules that it imports, even indirectly; and their other imports' names."""
        joined = re.findall(r"(?m)^_calls\.run\('(.+)'\)", self.text)
        scripts, outside = [self, *(Script(self.path.with_name(name)) for name in joined)], set()
        for script in scripts:
            for module in script.imports(at_top_only=script is not self):
                dots = len(module) - len(module.lstrip("."))
                base = script.path.parents[min(dots, len(script.path.parents)) - 1] if dots else self.path.parent
                own = list(_module_files(base, module[dots:].split(".")))
                if not own and not dots:
                    outside.add(module.partition(".")[0])
                scripts += [Script(path) for path in own if Script(path) not in scripts][: _MAX_MODULES - len(scripts)]
        return scripts, outside


def _module_files(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _is_setup(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup"


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...
