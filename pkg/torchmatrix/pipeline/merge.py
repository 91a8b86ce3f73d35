"""`merge`: join the builds in dist/ into one wheel without a label for each package and Python tag."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchmatrix.compat import facts
from torchmatrix.compat.versions import cuda_tag, order
from torchmatrix.errors import BadInput, CheckFailed, TorchmatrixError
from torchmatrix.files.atomic import write_whole
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.network import TORCH_INDEX
from torchmatrix.index.offers import read_offer, wheels_in
from torchmatrix.records.build import BuildRecord, Built
from torchmatrix.wheels.audit import audit_wheel
from torchmatrix.wheels.merge import Part, merge_wheels
from torchmatrix.wheels.merged import MergedBuild
from torchmatrix.wheels.supplied import is_of_cuda, supplying_folder
from torchmatrix.wheels.tags import covers, specificity
from torchmatrix.wheels.wheel import Wheel, unpacked

PYPI_LIMIT = 100 << 20
"""The largest file that PyPI takes from a project that has not been granted more."""

Warn = Callable[[str], None]


@dataclass(frozen=True)
class MergedWheel:
    package: str
    wheel: Path
    size: int
    builds: list[str]
    """Their labels."""


def merge(out: Path, selectors: Sequence[str], to: Path, warn: Warn) -> list[MergedWheel]:
    """Nothing is written unless every selected build is fit to publish, and every wheel can be made."""
    builds = _checked_builds(out, selectors)
    packages = [[each for each in builds if each.record.package == name] for name in _names(builds)]
    for package in packages:
        _check_one_release(package, warn)
    with scratch_folder() as scratch:
        made = [_merge(tags, group, scratch, warn) for package in packages for tags, group in _by_python(package)]
        for each in made:
            write_whole(to / each.wheel.name, each.wheel.read_bytes())
    for file in sorted(to.glob("*.whl")):
        is_namesake = any(file.name.partition("-")[0] == each.wheel.name.partition("-")[0] for each in made)
        if is_namesake and all(file.name != each.wheel.name for each in made):
            warn(f"{file} is not from this run; take care not to upload it by mistake")
    return [replace(each, wheel=to / each.wheel.name) for each in made]


def _names(builds: Sequence[Built]) -> list[str]:
    return sorted({built.record.package for built in builds})


def _checked_builds(out: Path, selectors: Sequence[str]) -> list[Built]:
    """What `publish` would refuse is refused here too."""
    builds = []
    for copies in wheels_in(out, selectors).values():
        try:
            if copies.damage:
                raise copies.damage[0]
            read_offer(copies.builds)
        except TorchmatrixError as error:
            error.place = error.place or copies.wheel
            raise
        builds.append(copies.builds[0])
    return builds


def _check_one_release(builds: Sequence[Built], warn: Warn) -> None:
    name = builds[0].record.package
    releases = {Version(Version(built.record.package_version).public): built.record.id for built in builds}
    if len(releases) > 1:
        held = ", ".join(f"{release} in {where}" for release, where in sorted(releases.items()))
        raise BadInput(f"there are several versions of {name}: {held}", "Build them all again, or select some.")
    if len(sources := {built.record.source.sha256: built.record.id for built in builds}) > 1:
        warn(f"{name} was built from different files in {' and '.join(sources.values())}; `build --all` renews them")


def _by_python(builds: Sequence[Built]) -> Iterator[tuple[frozenset[Tag], list[Built]]]:
    """An installer takes only the most specific wheel, so that one also gets the builds with wider tags."""
    for tags in sorted({_pythons(built) for built in builds}, key=lambda tags: sorted(map(str, tags))):
        fitting = [built for built in builds if covers(_pythons(built), tags)]
        by_label = {_label(each.record): each for each in sorted(fitting, key=lambda each: specificity(_pythons(each)))}
        yield tags, sorted(by_label.values(), key=lambda each: (Version(each.record.torch), order(each.record.cuda)))


def _pythons(built: Built) -> frozenset[Tag]:
    return frozenset(Tag(tag.interpreter, tag.abi, "any") for tag in parse_wheel_filename(built.record.wheel)[3])


def _label(record: BuildRecord) -> str:
    return f"{cuda_tag(record.cuda)}.torch{record.torch}"


def _merge(tags: frozenset[Tag], builds: Sequence[Built], folder: Path, warn: Warn) -> MergedWheel:
    newest = builds[-1].record
    with ExitStack() as stack:
        wheels = [stack.enter_context(unpacked(built.wheel)) for built in builds]
        parts = [Part(_described(built.record, wheel), wheel) for built, wheel in zip(builds, wheels, strict=True)]
        root, notes = stack.enter_context(scratch_folder()), list[str]()
        try:
            file = merge_wheels(parts, tags, newest.source.install_command, root, notes.append).pack(folder)
        except CheckFailed as error:
            error.place = newest.package
            raise
        if problems := audit_wheel(Wheel(file.name, root)).problems:
            fix = "Report this as a fault in torchmatrix."
            raise CheckFailed(f"it fails its audit: {'; '.join(problems)}", fix, place=file.name)
    if (size := file.stat().st_size) > PYPI_LIMIT:
        notes.append(
            f"it has {size / (1 << 20):.1f} MiB, and PyPI takes {PYPI_LIMIT >> 20} MiB unless it has granted the "
            "project more. Select fewer builds, name fewer archs, or ask PyPI to raise the limit"
        )
    for note in notes:
        warn(f"{file.name}: {note}")
    return MergedWheel(newest.package, file, size, [part.build.label for part in parts])


def _described(record: BuildRecord, wheel: Wheel) -> MergedBuild:
    needed = sorted({name for binary in wheel.binaries for name in binary.needed})
    known = facts.builds().get((record.torch, record.cuda))
    index = [] if known and known.on_pypi else ["--index-url", f"{TORCH_INDEX}/{cuda_tag(record.cuda)}"]
    version = f"{record.torch}+{cuda_tag(record.cuda)}" if index else record.torch
    return MergedBuild(
        label=_label(record),
        torch=record.torch,
        torch_range=record.torch_range,
        cuda=record.cuda,
        cxx11_abi=record.cxx11_abi,
        has_cpu_binary=any(each.is_library and not any(map(is_of_cuda, each.needed)) for each in wheel.binaries),
        libraries=[f"{folder}/{name}" for name in needed if (folder := supplying_folder(name, record.cuda))],
        install_torch=shlex.join(["pip", "install", f"torch=={version}", *index]),
        wheel=record.wheel,
        sha256=record.sha256,
    )
