"""Everything that installing a wheel will change, worked out before anything is."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name, parse_wheel_filename

from torchmatrix.compat import facts
from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.interpreter.installed import Installed, Package, read_installed, readable
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.interpreter.resolution import Change, Conflict, resolve_changes
from torchmatrix.wheels.wheel import Wheel


@dataclass(frozen=True)
class Plan:
    files: list[Path]
    own: list[Change]
    dependencies: list[Change]
    modules: list[str]
    """The modules to import afterwards, as a check."""
    warnings: list[str]


def plan_install(
    interpreter: Interpreter, wheels: Sequence[tuple[Path, Wheel]], extras: Collection[str] = (), *, dependencies: bool
) -> Plan:
    """Plan the installation of these wheels together, since they may depend on each other."""
    before = read_installed(interpreter)
    held = before.torch_and_its_own()
    new: dict[str, Package] = {}
    for file, wheel in wheels:
        name, version, _, _ = parse_wheel_filename(file.name)
        if name in held or "torch" in {_top_name(path) for path in wheel.files()}:
            raise CheckFailed(f"{file.name} would overwrite a part of torch or of what torch needs", "Leave it out.")
        new[name] = Package(version, tuple(readable(wheel.headers("METADATA").get_all("Requires-Dist", []))))
    after = replace(before, packages={**before.packages, **new})
    changes = _dependencies(interpreter, after, list(new), extras, held) if dependencies else []
    own = [
        Change(name, str(before.packages[name].version) if name in before.packages else None, str(package.version))
        for name, package in new.items()
    ]
    modules = [module for _, wheel in wheels for module in _modules(wheel)]
    warnings = [*_unknown_extras(wheels, extras), *_broken(after, [*own, *changes])]
    return Plan([file for file, _ in wheels], own, changes, modules, warnings)


def numpy_limit(interpreter: Interpreter, installed: Installed) -> str:
    """A requirement that keeps NumPy's major version, or if NumPy is absent, allows those that suit this torch."""
    if numpy := installed.packages.get("numpy"):
        return f"numpy=={numpy.version.major}.*"
    release = facts.release_of(interpreter.torch_release)
    return f"numpy{release.numpy if release else ''}"


def _dependencies(
    interpreter: Interpreter, installed: Installed, names: list[str], extras: Collection[str], held: set[str]
) -> list[Change]:
    # The requirement on torch is left out: it was checked when the wheel was chosen or built.
    needs = [
        need for name in names for need in installed.packages[name].requires if canonicalize_name(need.name) != "torch"
    ]
    wanted = installed.applying(needs, extras)
    numpy = numpy_limit(interpreter, installed)
    try:
        return resolve_changes(Path(interpreter.executable), installed, wanted, held | set(names), [numpy])
    except Conflict as conflict:
        named = [name for name in sorted(held) if re.search(rf"(?<![\w-]){name}(?![\w-])", str(conflict))]
        kept = [f"{name} {installed.packages[name].version}" for name in named] + [numpy] * ("numpy" in str(conflict))
        beside = f" beside {', '.join(kept)}, which must stay" if kept else ""
        cause = f"the dependencies of {', '.join(names)} cannot be installed{beside}: {conflict}"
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
