"""Apply the rules for old Python to the text of one module.

The source stage uses this for a copy of the sources. An editable install holds this file itself and uses it as the
clone's modules are imported, so it imports nothing else of ours.
"""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple

_NOT_CODE = re.compile(
    r"#[^\n]*|" + "|".join(rf"{q * 3}(?:\\.|[^\\])*?{q * 3}|{q}(?:\\\r\n|\\.|[^\\\n{q}])*{q}" for q in "'\""), re.S
)
_IMPORT = re.compile(
    r"(?:^|(?<=[:;]))[ \t]*(?P<all>(?:from[ \t]+(?P<stem>[\w.]+)[ \t]+)?import\b[ \t]*"
    r"(?P<names>\([^)]*\)|(?:\\\r?\n|[ \t]*[\w.,*])+(?:[ \t]*\\\r?\n(?:[ \t]*[\w.,*])+)*))",
    re.M,
)
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+")
_FUNCTION = re.compile(r"torch\.autograd(?:\.function)?\.(?:Inplace)?Function")
_LOOKUP_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError"}


@dataclass(frozen=True)
class Mend:
    """What a rule does to Python. compat/data/old_code/README.md describes the fields."""

    rewrite: dict[str, str] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    function_base: str = ""
    helper: str = ""
    """The text of the definitions that the new code needs."""


class _Change(NamedTuple):
    start: int
    end: int
    text: str
    needs: str = ""
    """A statement that must have run before."""


class _Import(NamedTuple):
    dotted: str
    alias: str
    stem: str

    @property
    def binding(self) -> tuple[str, str]:
        """The name that it binds, and to what."""
        if self.alias or self.stem:
            return self.alias or self.dotted.rpartition(".")[2], self.dotted
        return self.dotted.partition(".")[0], self.dotted.partition(".")[0]

    @property
    def statement(self) -> str:
        name = self.dotted[len(self.stem) :].lstrip(".")
        alias = f" as {self.alias}" if self.alias not in ("", name) else ""
        return f"from {self.stem} import {name}{alias}" if self.stem else f"import {name}{alias}"


class Module:
    def __init__(self, text: str) -> None:
        self.mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.text = text = text[len(self.mark) :]
        self.code = _NOT_CODE.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]), text)
        """The text with blanks for its comments and strings."""
        self._imports = [(match, list(_imported(match))) for match in _IMPORT.finditer(self.code)]
        self._aliases = dict(each.binding for _, imported in self._imports for each in imported)
        self._tree: ast.Module | None = None

    def mended(self, mend: Mend) -> str:
        """The text as the author might have corrected it, with what it newly needs before the first change."""
        changes = self._changes(mend, same_lines=False)
        if not changes:
            return self.mark + self.text
        newline = "\r\n" if "\r\n" in self.text else "\n"
        at = self._place_before(changes[0].start)
        added = "".join(f"{need}\n" for need in _needs(changes))
        added += f"\n\n{mend.helper.strip()}\n\n\n" if mend.helper else ""
        added = added.lstrip("\n") if at == 0 or self.text[:at].endswith(newline * 2) else added
        everything = [_Change(at, at, added), *changes]
        return self._with([each._replace(text=re.sub(r"\r?\n", newline, each.text)) for each in everything])

    def mended_in_line(self, mend: Mend) -> tuple[str, str]:
        """The text with every line where it was, and the code to run in the module's namespace first."""
        changes = self._changes(mend, same_lines=True)
        return self._with(changes), "\n".join([*_needs(changes), mend.helper]) if changes else ""

    def matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """The matches that end in code, and not in a comment or a string."""
        for match in re.finditer(pattern, self.text, re.M):
            if self.code[match.end() - 1] == self.text[match.end() - 1]:
                yield match

    def calls(self, pattern: str) -> Iterator[ast.Call]:
        """The calls of any function whose whole name, as it was imported, matches."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Call) and re.fullmatch(pattern, self._whole_name(_dotted(node.func))):
                yield node

    @property
    def tree(self) -> ast.Module:
        """Empty for Cython, or for Python that this version cannot read."""
        if self._tree is None:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    self._tree = ast.parse(self.text.encode("utf-8", "surrogateescape"))
            except (SyntaxError, ValueError, RecursionError):
                self._tree = ast.parse("")
        return self._tree

    def _changes(self, mend: Mend, *, same_lines: bool) -> list[_Change]:
        found = [
            _Change(match.start(), match.end(), match.expand(new))
            for old, new in mend.rewrite.items()
            for match in self.matches(old)
        ]
        found += self._moved_imports(mend.moved, same_lines) if mend.moved else []
        found += self._moved_names(mend.moved) if mend.moved else []
        found += self._old_functions(mend.function_base) if mend.function_base else []
        guarded = set(_guarded_lines(self.tree)) if found else set()
        changes: list[_Change] = []
        for each in sorted(found):
            if self._line(each.start) not in guarded and (not changes or changes[-1].end <= each.start):
                changes.append(each)
        return changes

    def _moved_imports(self, moved: dict[str, str], same_lines: bool) -> Iterator[_Change]:
        for match, imported in self._imports:
            statements = [_new_import(each, moved) for each in imported]
            if statements == [each.statement for each in imported]:
                continue
            start, end = match.span("all")
            indent = self.code[self.code.rfind("\n", 0, start) + 1 : start]
            between = "; " if same_lines or indent.strip() else f"\n{indent}"
            lost = "\n" * match["all"].count("\n") if same_lines else ""
            yield _Change(start, end, between.join(dict.fromkeys(statements)) + lost)

    def _moved_names(self, moved: dict[str, str]) -> Iterator[_Change]:
        spans = [match.span("all") for match, _ in self._imports]
        for match in _DOTTED.finditer(self.code):
            root = match[0].partition(".")[0]
            if root not in self._aliases:
                continue
            new, rest = _new_name(self._whole_name(match[0]), moved)
            # Where the import itself is replaced, the name that it binds is right already.
            if not new or len(rest) >= len(match[0]) - len(root):
                continue
            is_assigned = not rest and re.match(r"[ \t]*=[^=]", self.code[match.end() : match.end() + 40])
            if not is_assigned and not any(start <= match.start() < end for start, end in spans):
                yield _Change(match.start(), match.end() - len(rest), *self._expression(new, root))

    def _expression(self, new: str, root: str) -> tuple[str, str]:
        """How to spell a new name in this module, and the import that this needs."""
        module, colon, name = new.partition(":")
        if not colon:
            return new, ""
        attribute, top = f".{name}" if name else "", module.partition(".")[0]
        if module == "builtins" and name and not self._binds(name):
            return name, ""
        if self._aliases[root] == module:
            return root + attribute, ""
        if self._binds(top):
            return f'__import__("importlib").import_module("{module}"){attribute}', ""
        return module + attribute, f"import {module}"

    def _binds(self, name: str) -> bool:
        """Whether the module gives this name a meaning of its own anywhere."""
        methods = {id(each) for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef) for each in node.body}
        return self._aliases.get(name, name) != name or any(
            (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name)
            or (isinstance(node, ast.arg) and node.arg == name)
            or (isinstance(node, (ast.FunctionDef, ast.ClassDef)) and node.name == name and id(node) not in methods)
            for node in ast.walk(self.tree)
        )

    def _old_functions(self, base: str) -> Iterator[_Change]:
        if "Function" not in self.code:
            return
        starts = [0, *(match.end() for match in re.finditer("\n", self.code))]
        for node in ast.walk(self.tree):
            if isinstance(node, ast.ClassDef) and self._is_called_as_instance(node):
                for name in (name for name in map(_dotted, node.bases) if _FUNCTION.fullmatch(self._whole_name(name))):
                    head = re.compile(rf"class\s+{node.name}\s*\([^)]*?(?<![\w.])({re.escape(name)})\b")
                    match = head.search(self.code, starts[node.lineno - 1])
                    if match:
                        yield _Change(match.start(1), match.end(1), base)

    def _is_called_as_instance(self, node: ast.ClassDef) -> bool:
        """A forward that only lacks @staticmethod still works through `apply`."""
        methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        forward = methods.get("forward")
        if not forward or {"staticmethod", "classmethod"} & set(map(_dotted, forward.decorator_list)):
            return False
        if re.search(rf"\b{node.name}(\(\))?\.apply\b", self.code):
            return False
        is_made = re.search(rf"(?<!class )\b{node.name}\(", self.code)
        return bool(is_made) or "__init__" in methods or [each.arg for each in forward.args.args[:1]] == ["self"]

    def _whole_name(self, dotted: str) -> str:
        root, dot, rest = dotted.partition(".")
        return self._aliases[root] + dot + rest if root in self._aliases else ""

    def _place_before(self, offset: int) -> int:
        """Where the top-level statement that holds this offset starts."""
        firsts = [
            min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            for node in self.tree.body
            if node.col_offset == 0
        ]
        if not firsts:
            first_import = re.search(r"^(?:c?import|from(?!\s+__future__))\b", self.code, re.M)
            return min(first_import.start() if first_import else 0, offset)
        line = max((first for first in firsts if first <= self._line(offset)), default=1)
        return sum(len(each) + 1 for each in self.text.split("\n")[: line - 1])

    def _line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def _with(self, changes: list[_Change]) -> str:
        text = self.text
        for each in reversed(changes):
            text = text[: each.start] + each.text + text[each.end :]
        return self.mark + text


def _needs(changes: list[_Change]) -> list[str]:
    return sorted({each.needs for each in changes} - {""})


def _imported(statement: re.Match[str]) -> Iterator[_Import]:
    stem = statement["stem"] or ""
    for words in map(str.split, re.sub(r"[()\\]", " ", statement["names"]).split(",")):
        if words:
            yield _Import(f"{stem}.{words[0]}" if stem else words[0], words[2] if words[2:] else "", stem)


def _new_name(dotted: str, moved: dict[str, str]) -> tuple[str | None, str]:
    """What the longest start of a dotted name has become, and the rest of the name."""
    head = dotted if re.match("|".join(moved), dotted) else ""
    while head:
        for old, new in moved.items():
            match = re.fullmatch(old, head)
            if match:
                return match.expand(new), dotted[len(head) :]
        head = head.rpartition(".")[0]
    return None, ""


def _new_import(old: _Import, moved: dict[str, str]) -> str:
    new, rest = _new_name(old.dotted, moved)
    bound, meaning = old.binding
    if new is None or bound == "*" or (not new and rest):
        return old.statement
    if not new or meaning != old.dotted:
        # What is used of it is replaced where it is used.
        return f"import {old.dotted.partition('.')[0]}"
    module, colon, name = new.partition(":")
    if not colon:
        return f"{bound} = {new}{rest}"
    dotted = f"{module}.{name}".rstrip(".") + rest
    return _Import(dotted, bound, dotted.rpartition(".")[0]).statement


def _guarded_lines(tree: ast.Module) -> Iterator[int]:
    """The lines where the module itself allows for a name that is missing."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            only_imports = all(isinstance(each, (ast.Import, ast.ImportFrom)) for each in node.body)
            is_guard = any(
                (only_imports or _LOOKUP_ERRORS.intersection(map(_dotted, ast.walk(handler.type or ast.Pass()))))
                and not isinstance(handler.body[-1], ast.Raise)
                for handler in node.handlers
            )
        else:
            is_guard = isinstance(node, (ast.If, ast.IfExp)) and any(
                isinstance(each, ast.Call) and _dotted(each.func) == "hasattr" and _is_module_test(each, node)
                for each in ast.walk(node.test)
            )
        if is_guard:
            lines = [each.lineno for each in ast.walk(node) if isinstance(each, (ast.stmt, ast.expr))]
            yield from range(min(lines), max(lines) + 1)


def _is_module_test(call: ast.Call, branch: ast.AST) -> bool:
    """Whether the branch goes on to use the very name that `hasattr` asked for."""
    asked = [_dotted(each) or str(getattr(each, "value", None) or vars(each).get("s")) for each in call.args]
    return ".".join(asked) in map(_dotted, ast.walk(branch))


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
