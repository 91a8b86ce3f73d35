"""Index the declarations outside classes, and work out what the code must mention for each of them to be needed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Iterator, Sequence

from .declarations import ALIAS, CLASS, DIRECTIVE, ENUM, FUNCTION, SCOPE, VARIABLE, Declaration, members_of
from .tokens import WORD, inside, is_name


class Conditions:
    """An index of declarations. Namespaces with the same last name count as one, which can only keep more code."""

    def __init__(self, passes: Sequence[list[Declaration]]) -> None:
        """Index several passes together, so that they keep the same declarations."""
        self.declarations: list[Declaration] = []
        self.namespaces: set[str] = set()
        self.openings: set[Declaration] = set()
        """The first opening of each namespace. It always stays: it can be named, and says whether it is inline."""
        self._hiding: set[Declaration] = set()
        """The first overload of each operator in each namespace. Even if unused, it hides those in outer namespaces."""
        self._shown_in: dict[str, set[str]] = defaultdict(set)
        """For a namespace, those through which its contents are found: by `using`, an alias or being inline."""
        self._views: dict[str, list[str]] = {}
        self._doors: dict[str, set[str]] = defaultdict(set)
        """For a namespace, its aliases, and the outermost namespaces in which it or a part of it is shown."""
        self._ways: dict[str, list[str]] = {}
        self._types: dict[str, list[Declaration]] = defaultdict(list)
        self._aliases: set[str] = set()
        self._overloads: Counter[tuple[str, ...]] = Counter()
        self._convertible: dict[str, bool] = {}
        candidates: dict[Declaration, list[Declaration]] = {}
        for top in passes:
            firsts: dict[tuple[str, ...], Declaration] = {}
            for declaration in top:
                if declaration not in candidates:
                    candidates[declaration] = list(self._add([declaration]))
                for each in candidates[declaration]:
                    firsts.setdefault((*each.spaces, *(each.head if each.kind == SCOPE else [each.operator])), each)
            for each in firsts.values():
                (self.openings if each.kind == SCOPE else self._hiding).add(each)

    def _add(self, declarations: list[Declaration]) -> Iterator[Declaration]:
        """Index these declarations, and yield the namespaces and operators among them."""
        for declaration in declarations:
            kind, head, names = declaration.kind, declaration.head, declaration.names
            if kind == SCOPE:
                self.namespaces.update(head)
                path = (*declaration.spaces, *head)
                if head and not names:
                    self._shown_in[head[-1]].add(("", *path)[-2])
                    self._add_door(head[-1:], (*path[:-1], "")[0])
                if head:
                    yield declaration
                yield from self._add(members_of(declaration))
                continue
            self.declarations.append(declaration)
            if kind == FUNCTION:
                if declaration.operator and not declaration.qualifiers:
                    yield declaration
                elif "," not in declaration.parameters:
                    self._overloads[(*declaration.spaces, *names)] += 1
            elif kind in (CLASS, ENUM) and names:
                self._types[names[0]].append(declaration)
            elif kind == DIRECTIVE and "namespace" in head:
                self._shown_in[head[-1]].add(declaration.space)
                self._add_door(head, (*declaration.spaces, "")[0])
            elif kind == ALIAS and head[0] == "namespace":
                self.namespaces.add(names[0])
                self._shown_in[head[-1]].add(names[0])
                self._add_door(head[2:], names[0])
            elif kind == VARIABLE or (kind == ALIAS and not self._keeps_its_name(head)):
                self._aliases.update(names)

    def _add_door(self, path: Sequence[str], door: str) -> None:
        for name in filter(is_name, path):
            self._doors[name].add(door)

    def _keeps_its_name(self, alias: Sequence[str]) -> bool:
        """Whether an alias has the same name as its target, like `using Tensor = at::Tensor`."""
        return alias[0] == "using" and alias[-1] == alias[1] and (self.namespaces | {"::"}).issuperset(alias[3:-1])

    def conditions(self, declaration: Declaration) -> Iterator[Sequence[str]]:
        """Yield groups of keys. The declaration is needed only if the code mentions a key from every group."""
        names, is_function = declaration.names, declaration.kind in (FUNCTION, DIRECTIVE)
        if declaration.spaces and not declaration.is_member:
            # Many libraries have a `detail` and a `move`, but each is entered through its own outermost namespace.
            yield self._ways_into(declaration.spaces[0])
        elif declaration.kind == CLASS and "friend" in declaration.head and declaration.qualifiers:
            # A friend declaration is not needed unless the class that it names is in the program.
            yield from self._ways_to_friend(declaration)
        if declaration.is_member or declaration.qualifiers or declaration.is_specialisation:
            if names:
                yield names if declaration.is_member else (*names, f"virtual {names[0]}")
            if not declaration.is_member:
                yield from ((f"={name}",) for name in declaration.qualifiers if self._is_type(name, declaration.space))
                # A specialisation for a class cannot be chosen unless that class is in the program.
                exact = declaration.parameters if declaration.template in ("extern", "< >") else ""
                for argument in (*inside(declaration.arguments), *inside(exact)):
                    yield from ((f"={name}",) for name, _, _ in self._class_in(argument, declaration))
            return
        if declaration.kind == FUNCTION and names:
            # The groups below imply this one, but it is much quicker to check.
            yield names
        views = self._views_of(declaration.space)
        looked_up = self.lookups(declaration)
        if names:
            yield [*looked_up, f"{names[0]}("] if is_function else looked_up
        if is_function and (names or declaration.operator):
            yield [*looked_up, *(f"{space}::" for space in views)]
        if declaration.operator and declaration not in self._hiding:
            yield from self._exact_operands(declaration)

    def lookups(self, declaration: Declaration) -> list[str]:
        """The keys that a lookup of this declaration by its name would mention."""
        return [f"{space}::{name}" for name in declaration.names for space in (*self._views_of(declaration.space), "*")]

    def likely_conditions(self, function: Declaration) -> Iterator[Sequence[str]]:
        """Yield further groups for a bold attempt.

        Without them the function is unlikely to be called, because a call would have to convert to a class that nothing
        else mentions.
        """
        if function.kind != FUNCTION or function.is_member or function.qualifiers or function.is_specialisation:
            return
        if function.operator:
            yield from self._exact_operands(function)
        elif "," in function.parameters or self._overloads[(*function.spaces, *function.names)] < 3:
            return
        classes = [f"={name}" for name, _ in self._operand_classes(function)]
        if classes:
            yield classes

    def _exact_operands(self, operator: Declaration) -> Iterator[Sequence[str]]:
        for name, arguments in self._operand_classes(operator):
            if _is_deduced(arguments, operator) or not self._is_convertible(name):
                yield (f"={name}",)

    def knows_where_it_looks(self, declaration: Declaration) -> bool:
        """Whether its names are looked up only in the namespaces around it.

        A qualified definition also looks in its class's namespace, which can be another one.
        """
        return all(
            not each.qualifiers
            or any(found.spaces == each.spaces for found in self._types.get(each.qualifiers[-1], ()))
            for each in (declaration, *declaration.scopes())
        )

    def _ways_to_friend(self, friend: Declaration) -> Iterator[list[str]]:
        """Yield the keys of every class with the friend's name, which may be in another namespace than written."""
        homes = {(*each.spaces, "")[0] for name in friend.names for each in self._types.get(name, ())}
        space = friend.qualifiers[-1]
        if homes and "" not in homes and space in self.namespaces and space not in self._types:
            yield [way for home in homes for way in self._ways_into(home)]

    def _ways_into(self, space: str) -> list[str]:
        if space not in self._ways:
            self._ways[space] = [f">{door}" for door in _closure(space, self._doors)]
        return self._ways[space]

    def _views_of(self, space: str) -> list[str]:
        if space not in self._views:
            self._views[space] = _closure(space, self._shown_in)
        return self._views[space]

    def _operand_classes(self, function: Declaration) -> Iterator[tuple[str, str]]:
        for parameter in inside(function.parameters):
            for name, arguments, rest in self._class_in(parameter, function):
                if "*" not in rest:
                    yield name, arguments

    def _class_in(self, tokens: list[str], declaration: Declaration) -> Iterator[tuple[str, str, list[str]]]:
        """Yield the parts of the tokens if they have the form `const space::Class<arguments>& rest`."""
        tokens = [token for token in tokens if token not in ("const", "volatile")]
        own, count = WORD.findall(declaration.template or ""), len(tokens)
        space = "" if tokens[:1] == ["::"] else declaration.space
        tokens = tokens[1:] if tokens[:1] == ["::"] else tokens
        while tokens[1:2] == ["::"] and tokens[0] in self.namespaces and tokens[0] not in own:
            if tokens[0] in self._types or tokens[0] in self._aliases:
                return
            space, tokens = tokens[0], tokens[2:]
        # After `Class::`, a plain name may be one of that class's members.
        may_be_member = len(tokens) == count and not self.namespaces.issuperset(declaration.qualifiers)
        if tokens and tokens[0] not in own and not may_be_member and self._is_type(tokens[0], space):
            arguments = tokens[1] if tokens[1:] and tokens[1][0] == "<" else ""
            rest = tokens[1 + bool(arguments) :]
            if all(token in ("*", "&") or is_name(token) for token in rest):
                yield tokens[0], arguments, rest

    def _is_type(self, name: str, space: str) -> bool:
        """Whether the name can only mean a class or an enum, and not an alias of something with another name."""
        found = self._types.get(name, ())
        return bool(found) and (name not in self._aliases or any(each.space == space for each in found))

    def _is_convertible(self, name: str) -> bool:
        if name not in self._convertible:
            members = (member for each in self._types[name] for member in members_of(each))
            self._convertible[name] = any(_converts(member, name) for member in members)
        return self._convertible[name]


def _closure(start: str, edges: dict[str, set[str]]) -> list[str]:
    found = [start]
    for each in found:
        found += edges[each].difference(found)
    return found


def _is_deduced(arguments: str, function: Declaration) -> bool:
    """Whether a parameter deduces a template argument, in which case C++ tries no conversion for it."""
    if not arguments or not function.template:
        return False
    own = {next(filter(is_name, reversed(item)), "") for item in inside(function.template) if "=" not in item}
    return any(item[0] in own and set(item[1:]) <= {"."} for item in inside(arguments))


def _converts(member: Declaration, name: str) -> bool:
    """Whether the member may be a constructor that converts another type to the class implicitly."""
    if member.kind == DIRECTIVE:
        return "using" in member.head
    if member.kind != FUNCTION:
        return member.has_effect and bool(re.search(rf"\b{re.escape(name)}\s*\(", member.title))
    if not member.is_constructor or re.search(r"\bexplicit (?!\()", " ".join(member.head)):
        return False
    parameters = inside(member.parameters)
    if len(parameters) > 1:
        return "=" in parameters[1] or "." in parameters[1]
    return any([token for token in each if token != "const"][:2] != [name, "&"] for each in parameters)
