"""Everything that installing a wheel will change, worked out before anything is."""

import re
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchmatrix.compat import facts
from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.host.cache import scratch_folder
from torchmatrix.interpreter.installed import Installed, Package, read_installed, readable
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.interpreter.resolution import Change, Conflict, resolve_changes
from torchmatrix.wheels.wheel import Wheel

# Each release of these is for one release of torch.
_WITH_TORCH = ("torchvision", "torchaudio")


@dataclass(frozen=True)
class Plan:
    files: list[Path]
    own: list[Change]
    dependencies: list[Change]
    modules: list[str]
    """The modules to import afterwards, as a check."""
    warnings: list[str]


def plan_install(
    interpreter: Interpreter,
    wheels: Sequence[tuple[Path, Wheel]],
    extras: Collection[str] = (),
    *,
    dependencies: bool,
    siblings: Collection[str] = (),
    lift_pins: bool = False,
) -> Plan:
    """Plan the installation of these wheels together, since they may depend on each other.

    `siblings` are built from the same sources, and must not be taken from an index.
    """
    before = read_installed(interpreter)
    held = before.torch_and_its_own()
    new: dict[str, Package] = {}
    lifted: list[str] = []
    for file, wheel in wheels:
        name, version, _, _ = parse_wheel_filename(file.name)
        if name in held or "torch" in {_top_name(path) for path in wheel.files()}:
            raise CheckFailed(f"{file.name} would overwrite a part of torch or of what torch needs", "Leave it out.")
        needs = readable(wheel.headers("METADATA").get_all("Requires-Dist", []))
        kept = [need for need in needs if canonicalize_name(need.name) not in siblings]
        new[name] = Package(version, tuple(_lifted(name, kept, before, lifted) if lift_pins else kept))
    after = replace(before, packages={**before.packages, **new})
    wanted = [need for package in new.values() for need in package.requires]
    changes = _dependencies(interpreter, after, ", ".join(new), wanted, extras, held | set(new)) if dependencies else []
    own = [
        Change(name, str(before.packages[name].version) if name in before.packages else None, str(package.version))
        for name, package in new.items()
    ]
    modules = [module for _, wheel in wheels for module in _modules(wheel)]
    warnings = [*lifted, *_unknown_extras(wheels, extras), *_broken(after, [*own, *changes])]
    return Plan([file for file, _ in wheels], own, changes, modules, warnings)


def plan_requirements(interpreter: Interpreter, owner: str, needs: Sequence[Requirement], *, lift_pins: bool) -> Plan:
    """Plan the installation of packages from an index. `owner` is what asks for them."""
    before, warnings = read_installed(interpreter), []
    for need in before.applying(needs):
        if canonicalize_name(need.name) == "torch" and not need.specifier.contains(str(interpreter.torch), True):
            warnings.append(f"{owner} asks for {need}; torch stays at {interpreter.torch}")
    kept = _lifted(owner, needs, before, warnings) if lift_pins else needs
    changes = _dependencies(interpreter, before, owner, list(kept), (), before.torch_and_its_own())
    return Plan([], [], changes, [], [*warnings, *_broken(before, changes)])


def _lifted(owner: str, needs: Sequence[Requirement], installed: Installed, warnings: list[str]) -> list[Requirement]:
    """Without the upper limits that only an older torch, NumPy or Python could meet."""
    held, kept = installed.torch_and_its_own() | {"numpy"}, []
    for need in needs:
        name, floors = canonicalize_name(need.name), [str(each) for each in need.specifier if each.operator[0] == ">"]
        present = installed.packages.get(name)
        is_unmet = not need.specifier.contains(present.version, True) if present else name in _WITH_TORCH
        is_limited = len(floors) < len(need.specifier) and name != "torch"
        if not is_limited or not installed.applying([need]):
            instead = ""
        elif name in (*held, *_WITH_TORCH):
            chosen = f"{present.version}, which is installed" if present else "the release that suits this torch"
            instead = chosen if is_unmet else ""
        else:
            is_stuck = (is_unmet or not present) and _is_for_older_pythons(need, installed)
            instead = "a release that has a wheel for this Python" if is_stuck else ""
        if instead:
            warnings.append(f"{owner} asks for {need}, and gets {instead}")
            need = copy(need)
            need.specifier = SpecifierSet(",".join(floors))
        kept.append(need)
    return kept


def _is_for_older_pythons(need: Requirement, installed: Installed) -> bool:
    from torchmatrix.sources.sdist import is_for_older_pythons

    with scratch_folder() as scratch:
        return is_for_older_pythons(need, installed.markers["python_version"], scratch)


def numpy_limit(interpreter: Interpreter, installed: Installed) -> str:
    """A requirement that keeps NumPy's major version, or if NumPy is absent, allows those that suit this torch."""
    if numpy := installed.packages.get("numpy"):
        return f"numpy=={numpy.version.major}.*"
    release = facts.release_of(interpreter.torch_release)
    return f"numpy{release.numpy if release else ''}"


def _dependencies(
    interpreter: Interpreter,
    installed: Installed,
    owner: str,
    needs: list[Requirement],
    extras: Collection[str],
    held: set[str],
) -> list[Change]:
    # The requirement on torch is left out: it was checked when the wheel was chosen or built.
    wanted = installed.applying((need for need in needs if canonicalize_name(need.name) != "torch"), extras)
    numpy = numpy_limit(interpreter, installed)
    try:
        return resolve_changes(Path(interpreter.executable), installed, wanted, held, [numpy])
    except Conflict as conflict:
        named = [name for name in sorted(held) if re.search(rf"(?<![\w-]){name}(?![\w-])", str(conflict))]
        kept = [f"{name} {installed.packages[name].version}" for name in named] + [numpy] * ("numpy" in str(conflict))
        beside = f" beside {', '.join(kept)}, which must stay" if kept else ""
        cause = f"the dependencies of {owner} cannot be installed{beside}: {conflict}"
        raise MachineLacks(cause, "Nothing was changed. Add --no-deps, or use another environment.") from None


def _unknown_extras(wheels: Sequence[tuple[Path, Wheel]], extras: Collection[str]) -> Iterator[str]:
    listed = (extra for _, wheel in wheels for extra in wheel.headers("METADATA").get_all("Provides-Extra", []))
    known = sorted(set(map(canonicalize_name, listed)))
    for extra in sorted(extras):
        if canonicalize_name(extra) not in known:
            yield f"it declares no extra named {extra}; it has {', '.join(known) or 'none'}"


def _broken(installed: Installed, changes: Sequence[Change]) -> Iterator[str]:
    moved = {change.name: change.new for change in changes if change.old and ":" not in change.new}
    for name, package in installed.packages.items():
        for need in installed.applying(package.requires) if name not in moved else ():
            version = moved.get(canonicalize_name(need.name))
            if version and not need.specifier.contains(version, prereleases=True):
                yield f"{name} {package.version} asks for {need.name}{need.specifier}, and gets {version}"


def _modules(wheel: Wheel) -> list[str]:
    """The top-level modules that hold the wheel's binaries or have its name. A stray `tests` package is left out."""
    importable = {_top_name(path) for path in wheel.files() if path.endswith(".py")}
    importable |= {_top_name(each.path) for each in wheel.binaries if f"PyInit_{_top_name(each.path)}" in each.defined}
    wanted = {_top_name(binary.path) for binary in wheel.binaries} | {wheel.file_name.partition("-")[0].lower()}
    return sorted(name for name in importable if name.isidentifier() and not wanted.isdisjoint((name, name.lower())))


def _top_name(path: str) -> str:
    top, *rest = PurePosixPath(re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", path)).parts
    return top if rest else top.partition(".")[0]
