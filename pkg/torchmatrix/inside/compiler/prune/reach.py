"""Which declarations can matter to a source file.

C++ finds a declaration by its name. So one whose name no remaining code can look up is never found, and leaving it out
changes nothing; and once a name can be looked up, all its overloads and specialisations stay, each in its place.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import AbstractSet, Callable, Iterable, Iterator, Sequence

from .conditions import Conditions
from .declarations import ALIAS, ASSERTION, CLASS, ENUM, FUNCTION, KEPT, VARIABLE, Declaration, members_of
from .mentions import ANYWHERE, Mentions
from .tokens import WORD, inside, is_name

# The compiler looks these names up itself, for loops, bindings, braces, typeid, new, comparisons and coroutines.
_IMPLICIT = """
    begin end get tuple_size tuple_element type value initializer_list type_info align_val_t nothrow_t byte size_t
    destroying_delete_t bad_alloc bad_array_new_length terminate strong_ordering weak_ordering partial_ordering less
    equal equivalent greater unordered source_location __impl coroutine_traits coroutine_handle promise_type
    get_return_object get_return_object_on_allocation_failure initial_suspend final_suspend unhandled_exception
    return_void return_value yield_value await_transform await_ready await_suspend await_resume from_address
"""
_OPERATOR = re.compile(r"[-+*/%^&|~!(\[]|<<|[=!]=")
_ENUMERATOR = re.compile(r"([{,])\s*\w+")
_PLAIN_WORD = re.compile(rf"(::\s*|\b(?:struct|class|union|enum|template)\s+)?({WORD.pattern})\b(?!\s*::)", re.A)
_BUILT_IN = ("bool", "char", "int", "long", "float", "double")


@dataclass(frozen=True)
class Rules:
    bold: bool
    is_whole: Callable[[Declaration], bool]
    """Whether a declaration must be kept unchanged."""
    is_hollow: Callable[[Declaration], bool]
    """Whether a function is kept without its body."""
    barred: AbstractSet[Declaration] = frozenset()
    """The declarations that are removed even if something mentions them."""
    torch_files: AbstractSet[str] = frozenset()
    cold_files: AbstractSet[str] = frozenset()
    """The files whose functions are not expected to be called, unless the project names one of their types."""


class Reach:
    def __init__(self, index: Conditions, rules: Rules) -> None:
        self.live: set[Declaration] = set()
        self.declared: set[Declaration] = set()
        """The part of `live` that is only there to be looked up. None of it is expected to be called."""
        self.rules, self._index = rules, index
        self._mentions = Mentions(self._index.namespaces)
        self._keys = {"::", ">", "std::", ">std", "begin(", "end(", "get("}
        self._keys.update(key for word in _IMPLICIT.split() for key in (word, f"std::{word}"))
        self._waiting: dict[str, list[Declaration]] = defaultdict(list)
        self._offered: list[Declaration] = []
        self._long_shots: list[Declaration] | None = [] if rules.bold else None
        is_cold = rules.bold and rules.cold_files and not self._project_needs(rules.cold_files)
        self._cold = rules.cold_files if is_cold else frozenset()
        self._spread(index.declarations, only_declared=False)
        long_shots, self._long_shots = self._long_shots or [], None
        self._spread(long_shots, only_declared=True)

    def _project_needs(self, files: AbstractSet[str]) -> bool:
        declarations = self._index.declarations
        keys = {key for each in declarations if self.rules.is_whole(each) for key in self._keys_of(each)}
        types = (each for each in declarations if each.file in files and each.names and not each.is_specialisation)
        defined = (each for each in types if each.kind == ALIAS or (each.kind == CLASS and each.body))
        return any(not keys.isdisjoint(self._index.lookups(each)) for each in defined)

    def _spread(self, declarations: list[Declaration], *, only_declared: bool) -> None:
        self._offered += declarations
        while self._offered:
            declaration = self._offered.pop()
            if declaration in self.live or not self._matters(declaration):
                continue
            self.live.add(declaration)
            if only_declared:
                self.declared.add(declaration)
            self._mention(self._keys_of(declaration))
            if not self.rules.is_whole(declaration):
                self._offered += members_of(declaration)

    def _mention(self, keys: set[str]) -> None:
        for key in keys - self._keys:
            self._keys.add(key)
            self._offered += self._waiting.pop(key, ())

    def _matters(self, declaration: Declaration) -> bool:
        """Whether the declaration is needed. If not, it is queued under the keys that could make it so."""
        if declaration in self.rules.barred:
            return False
        if declaration.has_effect or self.rules.is_whole(declaration):
            return True
        if declaration.kind == ASSERTION and not declaration.is_member:
            return False
        missing = self._missing(self._index.conditions(declaration))
        if not missing and self._long_shots is not None:
            if declaration.file in self._cold:
                missing = ("",)
            elif (
                declaration.is_virtual
                and not declaration.body
                and declaration.name
                and declaration.name not in self._keys
            ):
                missing = (declaration.name,)
                # The class's virtual table points to this function, so its definition in the headers must stay.
                self._mention({f"virtual {declaration.name}"})
            elif declaration.needs_no_body_to_be_declared and not declaration.is_on_device:
                missing = self._missing(self._index.likely_conditions(declaration))
            if missing:
                self._long_shots.append(declaration)
        for key in missing:
            self._waiting[key].append(declaration)
        return not missing

    def _missing(self, conditions: Iterable[Sequence[str]]) -> Sequence[str]:
        return next((keys for keys in conditions if self._keys.isdisjoint(keys)), ())

    def mentions_any(self, names: Iterable[str]) -> bool:
        return not self._keys.isdisjoint(names)

    def is_left_out(self, function: Declaration) -> bool:
        """Whether the function's body is replaced by one that is a compile error if the function is used."""
        if function not in self.declared or not function.body or function.file not in self.rules.torch_files:
            return False
        is_outside_class = function.is_constructor and not function.is_member
        return function.needs_no_body_to_be_declared and not (function.is_on_device or is_outside_class)

    def _keys_of(self, declaration: Declaration) -> set[str]:
        is_whole = self.rules.is_whole(declaration)
        is_cut = not is_whole and (
            declaration.kind == CLASS or self.is_left_out(declaration) or self.rules.is_hollow(declaration)
        )
        end = declaration.body if is_cut and declaration.body else declaration.end
        if (end, is_whole) not in declaration.keys:
            declaration.keys[end, is_whole] = self._find_keys(declaration, end, is_whole)
        return declaration.keys[end, is_whole]

    def _find_keys(self, declaration: Declaration, end: int, is_whole: bool) -> set[str]:
        head = declaration.head
        # Namespaces always stay, and a friend need not be declared anywhere else.
        # A declaration of an unclear form may run on over a namespace, and then mentions all that is in it.
        if ("namespace" in head and declaration.kind != KEPT) or (
            "friend" in head and declaration.kind == CLASS and not {"::"} & set(head) and not declaration.arguments
        ):
            return set()
        # The standard library's own names are reserved ones, so they cannot be mistaken for mentions of others.
        is_exact = not is_whole and "/c++/" not in declaration.file
        text = _without_own_names(declaration, end) if is_exact else declaration.source.code[declaration.start : end]
        is_placed = self._index.knows_where_it_looks(declaration)
        keys = self._mentions.keys(text, declaration.spaces if is_placed else ANYWHERE)
        keys.update(declaration.name.split(), (f">{space}" for space in declaration.spaces))
        if declaration.kind in (CLASS, ENUM):
            keys.update(f"={name}" for name in declaration.names[:1])
        if not is_placed:
            keys.update(f"{space}::" for space in declaration.qualifiers)
        if declaration.kind != VARIABLE or _OPERATOR.search(text.partition("=")[2] or text):
            keys.update(f"{space}::" for space in declaration.spaces)
        return keys


def _without_own_names(declaration: Declaration, end: int) -> str:
    """Its code up to `end`, less the names that it only introduces, which would look like mentions of others."""
    code, (name_start, name_end) = declaration.source.code, declaration.name_span
    text = code[declaration.start : end]
    if declaration.kind == ENUM:
        return _ENUMERATOR.sub(r"\1", text) if "<" not in text and "(" not in declaration.head[-1] else text
    if declaration.kind != FUNCTION:
        return text
    if declaration.is_member and declaration.name and name_end and "friend" not in declaration.head:
        text = f"{code[declaration.start : name_start]} {code[name_end:end]}"
    if not declaration.parameters[1:-1].strip():
        return text
    title = WORD.findall(declaration.title)
    hidden = {name for name in _parameter_names(declaration.parameters) if is_name(name) and title.count(name) == 1}
    if not hidden:
        return text
    # These words still count as names of members. Only their plain uses refer to the parameter.
    return _PLAIN_WORD.sub(lambda word: f" .{word[2]} ;" if word[2] in hidden and not word[1] else word[0], text)


def _parameter_names(parameters: str) -> Iterator[str]:
    for item in inside(parameters):
        *kind, name = item[: item.index("=")] if "=" in item else item
        if kind and (kind[-1] in ("*", "&") or kind[-1][0] == "<" or is_name(kind[-1]) or kind[-1] in _BUILT_IN):
            yield name
