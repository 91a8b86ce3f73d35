"""Initialisers that run when a library loads although nothing names them, and that a declaration's shape hides.

Most variables outside classes are plain to see, and `has_effect` keeps those. These are the others: static members,
variables that read like functions, and the variables of templates, which exist once any code mentions them, even code
that never runs.
"""

from __future__ import annotations

import re
from typing import Container, Iterator, Sequence

from .declarations import (
    ALIAS,
    ALWAYS_EMITTED,
    CLASS,
    ENUM,
    FUNCTION,
    KEPT,
    VARIABLE,
    Declaration,
    may_run_code,
    members_of,
)
from .preprocessed import Unreadable
from .tokens import INLINE, WORD, is_name

# A quick test of a class's text, since most classes are never read member by member.
_STATIC_INLINE = re.compile(
    r"(?:static\b[^;{}()=]*\b(?:__)?inline|inline(?:__)?\b[^;{}()=]*\bstatic)\b|__attribute(?:__)?\s*\(\([^;{}]*"
    r"(?:constructor|destructor|used|retain)"
)
_FIRST_ARGUMENT = re.compile(r"\(\s*(?:::\s*)?(?:\w+\s*::\s*)*(\w+)")


def hidden_initialisers(declarations: Sequence[Declaration], standard: Container[str]) -> set[Declaration]:
    """The declarations to keep whole for their initialisers.

    Templates in the `standard` library's files are exempt, since their variables only matter to code that uses them.
    """
    roots: set[Declaration] = set()
    templated: set[str] = set()
    values = _values(declarations)
    for declaration in declarations:
        for variable in _variables(declaration, values):
            if not any(map(_is_template, (variable, *variable.scopes()))):
                roots.add(declaration)
            elif declaration.file not in standard:
                roots.add(declaration)
                templated.add(_name(variable))
    return roots | _users(declarations, templated, standard)


def _variables(declaration: Declaration, values: Container[str]) -> Iterator[Declaration]:
    head = declaration.head
    if declaration.kind == CLASS or (declaration.kind == ALIAS and "{" in declaration.code):
        if declaration.body and _STATIC_INLINE.search(declaration.source.code, declaration.body, declaration.end):
            if declaration.kind == ALIAS:
                yield declaration
            for member in members_of(declaration):
                yield from _variables(member, values)
    elif declaration.is_member:
        is_defined_here = "static" in head and not INLINE.isdisjoint(head)
        is_variable = declaration.kind == KEPT and is_defined_here and may_run_code(head)
        if is_variable or ALWAYS_EMITTED.search(declaration.attributes):
            yield declaration
    elif declaration.kind == FUNCTION:
        # `Type name(a);` declares a function only if `a` is a type.
        argument = None if declaration.body else _FIRST_ARGUMENT.match(declaration.parameters)
        if argument and argument[1] in values and argument[1] not in WORD.findall(declaration.template or ""):
            yield declaration
    elif declaration.kind in (VARIABLE, KEPT) and _is_template(declaration) and _is_initialised(declaration):
        yield declaration


def _is_initialised(variable: Declaration) -> bool:
    head = variable.head
    # A template that is `KEPT` may be anything, such as a function with a `requires` clause.
    is_variable = variable.kind == VARIABLE or "=" in head or (head[-1:] and head[-1][0] == "(")
    return bool(is_variable) and variable.template != "extern" and head[0] != "extern" and may_run_code(head)


def _values(declarations: Sequence[Declaration]) -> set[str]:
    """The names of variables, functions and enumerators, less those that a type has too."""
    values: set[str] = set()
    types: set[str] = set()
    for each in declarations:
        if each.kind in (VARIABLE, FUNCTION):
            values.add(each.name)
        elif each.kind == ENUM:
            values.update(each.names)
            types.update(filter(is_name, each.head))
        else:
            types.update(each.names)
    return values - types


def _users(declarations: Sequence[Declaration], names: set[str], standard: Container[str]) -> set[Declaration]:
    """The declarations that may instantiate one of these variables, by naming it or a template that does."""
    users: set[Declaration] = set()
    seen: set[str] = set()
    others = [each for each in declarations if each.file not in standard] if names else []
    while names:
        seen |= names
        mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")
        found = {
            each for each in others if each not in users and mention.search(each.source.code, each.start, each.end)
        }
        users |= found
        names = {name for each in found for name in _template_names(each)} - seen
    return users


def _template_names(declaration: Declaration) -> Sequence[str]:
    """The names through which other code can instantiate the declaration or a part of it."""
    if _is_template(declaration) or declaration.kind == ALIAS:
        return declaration.qualifiers[:1] or declaration.names or [_name(declaration)]
    return [name for each in members_of(declaration) for name in _template_names(each)]


def _is_template(declaration: Declaration) -> bool:
    return bool(WORD.search(declaration.template or ""))


def _name(declaration: Declaration) -> str:
    if declaration.name:
        return declaration.name
    head = list(declaration.head)
    end = next((index for index, token in enumerate(head) if token == "=" or token[0] in "({["), len(head))
    if declaration.kind == KEPT and end and is_name(head[end - 1]):
        return head[end - 1]
    owner = declaration.parent if declaration.is_member else None
    if owner is None:
        raise Unreadable("a template with no name leads to an initialiser")
    return _name(owner)
