"""Split preprocessed C++ into declarations, and find the names through which each can be reached.

This is no full parser. It knows the common shapes, and calls every other one `KEPT`, which is never pruned.
"""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from .preprocessed import Preprocessed, Unreadable
from .tokens import ATTRIBUTE, INLINE, SPECIFIERS, TYPE_KEYWORDS, WORD, inside, is_name, next_token

KEPT, SCOPE, CLASS, ENUM, ALIAS, FUNCTION, VARIABLE, DIRECTIVE, ASSERTION = range(9)

_CLASS_KEYS = ("class", "struct", "union", "enum")
_ACCESS = ("public", "protected", "private")
_SCOPE_START = re.compile(rf"(?:(inline\s+)?namespace\b((?:{ATTRIBUTE}|[\w\s:])*)|extern\s*0\s*)\{{")
_SPACE = re.compile(r"\s*")
ALWAYS_EMITTED = re.compile(r"\b_*(?:constructor|destructor|used|retain|section|alias|ifunc|init_priority)_*\b")
_ON_DEVICE = re.compile(r"\b(?:device|global|device_builtin|cudart_builtin)\b")
_NEEDS_BODY = re.compile(r"\b(?:constexpr|consteval|auto)\b|(?:^| )(?:=|->) ")
# Preprocessed.code has a 0 in place of every literal.
_STARTS_WITH_VALUE = re.compile(r"\(\s*(?:[-+!~{0-9]|(?:new|true|false|nullptr|sizeof)\b)")
# Matches words. In a number, only a suffix that calls a literal operator counts as one.
_WORD_OR_SUFFIX = re.compile(rf"(?:\b[0-9][A-Za-z0-9.]*)|({WORD.pattern})", re.A)
_STATIC = re.compile(r"\bstatic\b")
_GPU_MEMORY = re.compile(r"\b(?:device|constant|shared|managed)\b")


class Declaration:
    kind = KEPT
    name = ""
    """The name that it declares. It is set even if `names` is empty."""
    names: Sequence[str] = ()
    """The names of which code must spell one to reach it. If there are none, it is kept whenever its scope is."""
    qualifiers: Sequence[str] = ()
    """The `A` and `B` of `A::B::name`, for a member that is defined outside its class."""
    arguments = ""
    """The template arguments that it specialises."""
    parameters = ""
    operator = ""
    has_effect = False
    """Whether it adds to the object file even if nothing refers to it."""
    is_constructor = False
    is_virtual = False
    needs_no_body_to_be_declared = False
    """Whether it is a function with an explicit return type that no constant expression can call."""
    template: str | None = None
    """Its template parameter lists."""
    attributes = ""
    head: Sequence[str] = ()
    """Its outer tokens, without templates' parameters and attributes."""
    body = 0
    """Where a scope's or class's members start, or a function's initialisers and body."""
    tail = 0
    """Where those members end."""
    members: list[Declaration] | None = None
    name_span = (0, 0)
    """The offsets of the token before a function's parameters."""

    def __init__(self, source: Preprocessed, lead: int, start: int, parent: Declaration | None) -> None:
        self.source, self.parent = source, parent
        self.lead, self.start, self.end = lead, start, start
        """`lead` is the offset at which the previous declaration ended."""
        self.file = source.file_at(start)
        self.is_member = parent is not None and parent.kind == CLASS
        self.spaces: tuple[str, ...] = ()
        """The namespaces around it."""
        if parent is not None:
            self.spaces = parent.spaces if self.is_member else (*parent.spaces, *parent.head)
        self.keys: dict[tuple[int, bool], set[str]] = {}
        """A cache of the keys that it mentions."""

    @property
    def space(self) -> str:
        return self.spaces[-1] if self.spaces else ""

    @property
    def is_specialisation(self) -> bool:
        return bool(self.arguments) or self.template in ("< >", "extern")

    @property
    def is_on_device(self) -> bool:
        return bool(_ON_DEVICE.search(self.attributes))

    @property
    def code(self) -> str:
        return self.source.code[self.start : self.end]

    @property
    def title(self) -> str:
        """Its code up to its body."""
        return self.source.code[self.start : self.body or self.end]

    def scopes(self) -> Iterator[Declaration]:
        """The classes and namespaces around it."""
        if self.parent is not None:
            yield self.parent
            yield from self.parent.scopes()


def read_file(source: Preprocessed, known: dict[object, Declaration]) -> list[Declaration]:
    """Read a pass's declarations. One with the same place and text is reused from `known`, the earlier passes'."""
    declarations: list[Declaration] = []
    offset = 0
    while True:
        # What followed the previous declaration in an earlier pass is most likely next, and is then at the same place.
        found = known.get(declarations[-1]) if declarations else None
        if found is not None and _is_at(found, source, offset):
            declarations.append(found)
            offset += found.end - found.lead
            continue
        start = _skip_space(source.code, offset)
        if start == len(source.code):
            # Pragmas after the last declaration can still matter: gcc instantiates templates at the end.
            last = Declaration(source, offset, start, None)
            last.kind = DIRECTIVE
            return [*declarations, last]
        key = (source.place_of(start), source.text[offset : start + 40])
        found = known.get(key)
        if found is None or not _is_at(found, source, offset):
            found = known[key] = _read(source, offset, start, None)
        if declarations:
            known[declarations[-1]] = found
        declarations.append(found)
        offset += found.end - found.lead


def _is_at(declaration: Declaration, source: Preprocessed, offset: int) -> bool:
    return source.text.startswith(declaration.source.text[declaration.lead : declaration.end], offset)


def members_of(declaration: Declaration) -> list[Declaration]:
    """The members of a class or scope. A class is parsed on first use, since most are never reached."""
    if declaration.members is None:
        declaration.members = _read_members(declaration) if declaration.kind == CLASS and declaration.body else []
    return declaration.members


def _read_members(parent: Declaration) -> list[Declaration]:
    members: list[Declaration] = []
    source, offset = parent.source, parent.body
    while True:
        start = _skip_space(source.code, offset)
        if source.code.startswith("}", start):
            parent.tail = offset
            return members
        members.append(_read(source, offset, start, parent))
        offset = members[-1].end


def _skip_space(code: str, offset: int) -> int:
    return _SPACE.match(code, offset).end()  # type: ignore[union-attr]


def _read(source: Preprocessed, lead: int, start: int, parent: Declaration | None) -> Declaration:
    found = Declaration(source, lead, start, parent)
    scope = _SCOPE_START.match(source.code, start)
    if scope:
        found.kind, found.body = SCOPE, scope.end()
        found.head = WORD.findall(re.sub(ATTRIBUTE, "", scope[2] or ""))
        # What is in an inline namespace is found without its name.
        found.names = () if scope[1] or "inline" in found.head else found.head[-1:]
        found.members = _read_members(found)
        found.end = _skip_space(source.code, found.tail) + 1
    else:
        declarator = _scan(found)
        if declarator is not None:
            _classify(found, declarator)
        found.name = found.names[0] if found.names else found.name
        if found.kind == KEPT or ALWAYS_EMITTED.search(found.attributes):
            found.names, found.has_effect = (), True
    return found


def _scan(found: Declaration) -> int | None:
    """Fill in the declaration's head and end.

    Returns the index of a function's parameters in the head, -1 if it has none, or None if its form is unclear.
    """
    code, offset = found.source.code, found.start
    head: list[str] = []
    found.head = head
    depth, declarator, initialisers = 0, -1, 0
    is_assigned = is_unsure = False
    while True:
        before = offset
        token, offset, is_attribute = next_token(code, offset)
        if is_attribute:
            found.attributes += token
            continue
        first, last = token[:1], head[-1] if head else ""
        if token == ";" or (token == ":" and last in _ACCESS and len(head) == 1):
            found.end = offset
            return None if is_unsure or depth else declarator
        if token in ("", "}"):
            if not is_unsure and not depth:
                raise Unreadable("a declaration does not end")
            found.end = before
            return None
        if depth:
            head[-1] += " " + token
            depth += (token == "<") - (token == ">")
            if not depth and head[-2:-1] == ["template"] and len(head) == 2:
                found.template = (found.template or "") + head.pop()
                head.pop()
            continue
        if is_assigned or is_unsure:
            # This comma may start another declarator or separate template arguments, and the two look the same.
            is_unsure = is_unsure or (token == "," and head[0] != "using" and found.template is None)
        elif token == "<":
            depth = 1
        elif token == "=":
            is_assigned = True
        elif token in ("try", "requires"):
            is_unsure = True
        elif first == "(" and declarator < 0 and _takes_parameters(head):
            declarator = len(head)
            found.name_span = (before - len(last), before) if code.endswith(last, 0, before) else (0, 0)
        elif token == ":" and declarator >= 0:
            initialisers = before
        elif first == "{" and declarator >= 0 and not (initialisers and last[0] not in "({."):
            found.body, found.end = initialisers or offset - len(token), offset
            return declarator
        elif first == "{" and not found.body:
            found.body = offset - len(token) + 1
        head.append(token)


def _takes_parameters(head: list[str]) -> bool:
    """Whether parentheses that follow are a function's parameters."""
    if not head or head[0] in ("typedef", "using"):
        return False
    if head[-1] in ("decltype", "__decltype", "__typeof__", "typeof"):
        return False
    return is_name(head[-1]) or head[-1][0] == "<" or any(map(_is_operator, head))


def _is_operator(token: str) -> bool:
    return token.startswith("operator") and not is_name(token)


def _classify(found: Declaration, declarator: int) -> None:
    head = list(found.head)
    if head[:2] == ["extern", "template"]:
        head, declarator, found.template = head[2:], declarator - 2, "extern"
    core = [token for token in head if token not in SPECIFIERS]
    if not core or core[0] in _ACCESS:
        found.kind = DIRECTIVE
    elif core[0] in ("template", "asm", "__asm", "__asm__"):
        return
    elif core[0] in ("static_assert", "_Static_assert"):
        found.kind = ASSERTION
    elif core[0] in ("using", "namespace"):
        _using(found, core)
    elif core[0] == "typedef":
        _typedef(found, core)
    elif declarator > 0:
        _function(found, head, declarator)
    elif core[0] in _CLASS_KEYS and head[0] != "extern":
        _class(found, core)
    elif not found.is_member:
        _variable(found, head)


def _using(found: Declaration, head: list[str]) -> None:
    if head[2:3] == ["="]:
        found.kind, found.names = ALIAS, head[1:2]
    else:
        found.kind = DIRECTIVE
        if not found.is_member and head[1] not in ("namespace", "enum") and is_name(head[-1]) and "," not in head:
            found.names = head[-1:]


def _typedef(found: Declaration, head: list[str]) -> None:
    groups = [token for token in head if token[0] in "({"]
    names = [token for token in head if is_name(token)]
    if "," in head or any(token[0] == "{" for token in groups):
        # These words include the name of every declarator, tag and enumerator.
        found.names = names + (WORD.findall("".join(groups)) if "," in head or "enum" in "".join(head) else [])
    else:
        found.names = names[-1:] + (list(filter(is_name, WORD.findall(groups[0]))) if len(groups) > 1 else [])
        if head[-1][0] == "(":
            found.names += WORD.findall(head[-1]) if len(groups) == 1 else []
    found.kind = ALIAS


def _class(found: Declaration, head: list[str]) -> None:
    is_enum, is_scoped = head[0] == "enum", head[1:2] in (["class"], ["struct"])
    has_body = head[-1][0] == "{"
    title = head[1 + is_scoped : head.index(":") if ":" in head else len(head) - has_body]
    title = title[:-1] if title[-1:] in (["final"], ["__final"]) else title
    if not has_body and any(token[0] == "{" for token in head):
        return
    if (title and _name(found, title) != 0) or not (title or is_enum):
        return
    if is_enum and has_body and not is_scoped:
        found.names = [*found.names, *filter(is_name, WORD.findall(head[-1]))]
    found.kind = ENUM if is_enum else CLASS


def _name(found: Declaration, tokens: list[str]) -> int | None:
    """Take `A<T>::B::name<U>` from the end. Returns how many tokens stand before it, or None if there is no name."""
    names: list[str] = []
    index = len(tokens)
    while True:
        if index and tokens[index - 1][0] == "<":
            index -= 1
            found.arguments = found.arguments if names else tokens[index]
        index -= 1
        if index < 0 or not (is_name(tokens[index]) or _is_operator(tokens[index])):
            return index + 1 if names else None
        names.append(tokens[index])
        found.names, found.qualifiers = names[:1], names[1:]
        if len(names) == 1 and tokens[index - 1 : index] == ["~"]:
            index -= 1
        if tokens[index - 1 : index] != ["::"]:
            return index
        index -= 1


def _function(found: Declaration, head: list[str], declarator: int) -> None:
    before, parameters, after = head[:declarator], head[declarator], head[declarator + 1 :]
    # `Result (*pointer)(int)` and `Result (name)(int)` only look like functions named Result.
    if (after and after[0][0] in "([") or parameters[1:].lstrip()[0] in "*&" or ("," in after and ":" not in after):
        return
    operator = next((index for index, token in enumerate(before) if _is_operator(token)), None)
    start = _name(found, before if operator is None else before[: operator + 1])
    if start is None:
        return
    name, result = found.names[0], [token for token in before[:start] if token not in SPECIFIERS]
    owner = found.qualifiers[:1] or (found.parent.names if found.parent and found.is_member else ())
    found.is_constructor = name in owner and "~" not in before
    if not result and operator is None and name not in owner and after[:1] != ["->"]:
        return
    if operator is None and not after and _may_be_variable(found, before, parameters):
        return
    found.kind, found.parameters = FUNCTION, parameters
    found.operator = "" if operator is None else name.replace(" ", "")
    found.needs_no_body_to_be_declared = not _NEEDS_BODY.search(" ".join([*before, *after]))
    found.is_virtual = bool({"virtual", "override", "final"}.intersection(head))
    found.name = "" if found.operator or name in owner else name
    if not found.name or found.is_virtual:
        found.names = ()
    if found.body and not found.is_member and not WORD.search(found.template or ""):
        found.has_effect = not {"static", *INLINE, "constexpr", "consteval"} & set(head)
        # CUDA 11 emits the static variables of a device function even if nothing calls it.
        found.has_effect |= found.is_on_device and bool(_STATIC.search(found.source.code, found.body, found.end))


def _may_be_variable(found: Declaration, before: list[str], parameters: str) -> bool:
    """Whether `Type name(a, b);` may define a variable, as it does if a and b are values.

    A header can only define a variable that is not exported.
    """
    if found.body or found.is_member or "constexpr" in before:
        return False
    if _STARTS_WITH_VALUE.match(parameters):
        return True
    if found.template is not None or "extern" in before or ("void" in before and "*" not in before):
        return False
    is_constant = "const" in before and "&" not in before and ("*" not in before or before[-2] == "const")
    in_unnamed_scope = any(not scope.head for scope in found.scopes() if "namespace" in scope.title)
    if not (is_constant or in_unnamed_scope or SPECIFIERS.intersection(before) or "::" in before[-2:]):
        return False
    items = inside(parameters)
    for item in items:
        if item[-1] in ("*", "&") or (item[0] in TYPE_KEYWORDS and not any(token[0] in "({" for token in item)):
            return False
        if item[-2:-1] in (["*"], ["&"]) and "inline" in before:
            return False
        if any(is_name(second) and (is_name(first) or first[0] == "<") for first, second in zip(item, item[1:])):
            return False
    return bool(items)


def _variable(found: Declaration, head: list[str]) -> None:
    end = next((index for index, token in enumerate(head) if token == "=" or token[0] in "[{"), len(head))
    if head[0] == "extern" and end == len(head):
        # An extern declaration defines nothing, and these words include every name that it declares.
        first = next((index for index, token in enumerate(head) if token == "," or token[0] == "("), end)
        names = list(filter(is_name, WORD.findall(" ".join(head[first - 1 :]))))
        if names and not any(token[0] == "(" and token[1:].lstrip()[0] != "*" for token in head[first : first + 1]):
            found.kind, found.names = VARIABLE, names
        return
    if any(token == "," or token[0] == "(" for token in head[:end]) or not _name(found, head[:end]):
        return
    found.kind = VARIABLE
    is_only_declared = head[0] == "extern" and not any(token == "=" or token[0] == "{" for token in head)
    is_inert = is_only_declared or bool(WORD.search(found.template or "")) or "constexpr" in head
    is_constant = "const" in head and head[0] != "extern" and (head[end - 2] == "const" or "*" not in head)
    is_inert = is_inert or (is_constant and not may_run_code(head))
    found.has_effect = not is_inert or bool(_GPU_MEMORY.search(found.attributes))


def may_run_code(variable: Sequence[str]) -> bool:
    """Whether a variable's initialiser may run code.

    Any name may hide a call, so only a `constexpr` variable, or one of a built-in type that is made of literals, is
    known not to.
    """
    if "constexpr" in variable:
        return False
    end = next((index for index, token in enumerate(variable) if token == "=" or token[0] in "({["), len(variable))
    start = end - 1
    while start > 1 and variable[start - 1] == "::":
        start -= 3 if variable[start - 2][0] == "<" else 2
    words = _WORD_OR_SUFFIX.findall(" ".join([*variable[:start], *variable[end:]]))
    return any(is_name(word) and word not in ("true", "false", "nullptr") for word in words)
