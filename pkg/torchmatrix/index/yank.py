"""Yank a version, so that installers pass it over unless it is pinned (PEP 592), or undo that."""

from collections.abc import Callable
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix.blobs.store import Store
from torchmatrix.errors import BadInput, closest
from torchmatrix.index.record import Manifest, Published, Yank
from torchmatrix.index.stored import StoredIndex


@dataclass(frozen=True)
class Pin:
    package: str
    version: Version

    @classmethod
    def parse(cls, text: str) -> "Pin":
        try:
            wanted = Requirement(text)
            (only,) = wanted.specifier
            if only.operator == "==" and not wanted.marker:
                return cls(canonicalize_name(wanted.name), Version(only.version))
        except (InvalidRequirement, InvalidVersion, ValueError):
            pass
        raise BadInput(f"{text!r} does not name one version", "Write NAME==VERSION, like saxpy==1.0.")

    def covers(self, wheel: Published) -> bool:
        version = wheel.rank[0]
        return wheel.package == self.package and self.version in (version, Version(version.public))


@dataclass(frozen=True)
class Yanked:
    wheel: str
    reason: str | None
    """Why it is yanked now. None if it is not."""


def set_yank(store: Store, pin: Pin, reason: str | None, warn: Callable[[str], None]) -> list[Yanked]:
    """Yank the version for that reason, or with None undo it. Returns how each of its wheels now stands."""
    line = " ".join((reason or "").split())
    if reason is not None and not (line and line.isprintable()):
        raise BadInput("the reason is empty or holds a control character", "Say what is wrong.", place="--reason")
    index = StoredIndex(store, warn)
    while True:
        manifest = index.contents()
        version = _as_published(pin, manifest)
        last = manifest.last_yank(pin.package, version)
        if (last.reason if last and last.yanked else "") == line:
            break
        number = last.number + 1 if last else 1
        yank = Yank(package=pin.package, package_version=str(version), number=number, yanked=bool(line), reason=line)
        if index.add(yank):
            break
        if index.contents().last_yank(pin.package, version) == last:
            raise BadInput("it is not the record that its name says", "Remove it.", place=yank.record_key)
    manifest = index.write_pages()
    standing = ((wheel, manifest.yank_of(wheel)) for wheel in manifest.wheels if pin.covers(wheel))
    return [Yanked(wheel.wheel, yank.reason if yank else None) for wheel, yank in standing]


def _as_published(pin: Pin, manifest: Manifest) -> Version:
    """The version as the wheels spell it, so that 1.0 and 1.0.0 share their records."""
    if covered := [wheel.rank[0] for wheel in manifest.wheels if pin.covers(wheel)]:
        return covered[0] if pin.version.local else Version(covered[0].public)
    if not manifest.wheels:
        raise BadInput("there is no index there", "Name the folder or bucket that `publish` wrote.", place="--to")
    versions = sorted({wheel.rank[0] for wheel in manifest.wheels if wheel.package == pin.package})
    if not versions:
        names = sorted({wheel.package for wheel in manifest.wheels})
        guess = closest(pin.package, names)
        fix = f"Did you mean {guess}?" if guess else f"It has {', '.join(names[:20])}."
        raise BadInput(f"the index has no package {pin.package}", fix, place="--to")
    labelled = [str(each) for each in versions if Version(each.public) == Version(pin.version.public)]
    held = labelled or list(dict.fromkeys(each.public for each in versions))
    raise BadInput(f"the index has no {pin.package} {pin.version}", f"It has {', '.join(held[-20:])}.", place="--to")
