"""What has to be added to an environment to meet some requirements, with certain packages held as they are.

uv is shown each installed package as an empty wheel of the same name, version and requirements. So a torch that no
index has (conda's, a nightly, a local build) takes part like any other, and a package that needs it gets the version
that suits it.
"""

import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.waiting import waiting_for
from torchmatrix.interpreter.installed import Installed, Package, readable
from torchmatrix.packages.pypi import failed_build, run_uv

AFTER_FAILED_BUILD = (
    "Supply what its build lacks, or install it yourself first, from a release that has a wheel or with "
    "`pip install --no-build-isolation`. Then run this again."
)


class Conflict(Exception):
    """The requirements cannot be met. The message is the resolver's own."""


@dataclass(frozen=True)
class Change:
    name: str
    old: str | None
    new: str
    """A version, or the URL that a requirement names."""

    @property
    def pin(self) -> str:
        return f"{self.name} @ {self.new}" if ":" in self.new else f"{self.name}=={self.new}"


def resolve_changes(
    python: Path, installed: Installed, wanted: Sequence[Requirement], held: Collection[str], limits: Sequence[str] = ()
) -> list[Change]:
    """Resolve `wanted`, changing installed packages only if adding others is not enough.

    Markers in `wanted` are taken to be true. Raises Conflict.
    """
    if not wanted:
        return []
    with scratch_folder() as scratch:
        (scratch / "installed").mkdir()
        stubs = {
            name: _stub(scratch / "installed", name, Package(package.version) if name in held else package)
            for name, package in installed.packages.items()
        }
        _write(scratch / "wanted.txt", (str(each).partition("; ")[0] for each in wanted))

        def resolve(fixed: Iterable[str], *flags: str) -> process.Finished:
            _write(scratch / "limits.txt", [*limits, *(f"{name} @ {stubs[name].as_uri()}" for name in fixed)])
            # The versions in the output file are the ones that uv prefers.
            _write(scratch / "pins.txt", (f"{name}=={each.version}" for name, each in installed.packages.items()))
            files = ["wanted.txt", "-c", "limits.txt", "-o", "pins.txt", "--find-links", "installed"]
            quiet = ["--quiet", "--no-header", "--no-annotate"]
            with waiting_for(lambda: "the package index, to resolve dependencies"):
                return run_uv(["pip", "compile", "--python", python, *files, *quiet, *flags], process.discard, scratch)

        attempts: list[tuple[set[str], list[str]]] = [(set(stubs), []), (stubs.keys() & held, [])]
        # Keeping every package can drive uv back to a release so old that it has no wheel for this Python.
        if resolve(stubs, "--no-build", "--prerelease", "disallow").code:
            attempts.insert(0, (stubs.keys() & held, ["--no-build"]))
        for fixed, flags in attempts:
            if (finished := resolve(fixed, *flags)).code == 0:
                return _changes((scratch / "pins.txt").read_text(encoding="utf-8"), installed, scratch.as_uri())
        said = re.sub(r" @ file://\S+\.whl| \(from file://\S+\.whl\)", "", " ".join(finished.tail.split()))
    what = f"cannot resolve {', '.join(map(str, wanted))}"
    if build := failed_build(finished):
        raise MachineLacks(f"{what}: {build}", AFTER_FAILED_BUILD)
    if "No solution found" in said or "conflicting URLs" in said:
        raise Conflict(re.sub(r"^.*No solution found when resolving dependencies:?\W*(cause: )?", "", said))
    raise MachineLacks(f"{what}: {said}", "Check the network, or name a mirror in PIP_INDEX_URL.")


def _changes(pins: str, installed: Installed, stubs: str) -> list[Change]:
    changes = []
    for pin in readable(pins.splitlines()):
        name, new = canonicalize_name(pin.name), pin.url or next(iter(pin.specifier)).version
        old = str(installed.packages[name].version) if name in installed.packages else None
        if new != old and not new.startswith(stubs):
            changes.append(Change(name, old, new))
    return changes


def _stub(folder: Path, name: str, package: Package) -> Path:
    stem = f"{name.replace('-', '_')}-{package.version}"
    # URLs are dropped from requirements, since it no longer matters where an installed package came from.
    requires = [re.sub(r" ?@ \S+", "", str(each)) for each in package.requires]
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
    with zipfile.ZipFile(file := folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join([*lines, *(f"Requires-Dist: {r}" for r in requires)]))
    return file


def _write(file: Path, lines: Iterable[str]) -> None:
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
