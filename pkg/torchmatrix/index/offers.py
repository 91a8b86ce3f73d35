"""What a dist/ folder offers to publish. Nothing else is read, so shards can be merged by copying their folders."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path

from packaging.version import InvalidVersion, Version
from pydantic import ValidationError

from torchmatrix.compat import facts
from torchmatrix.compat.arch import names
from torchmatrix.compat.versions import order
from torchmatrix.errors import BadInput, CheckFailed, TorchmatrixError
from torchmatrix.index.record import WEB_PAGE, Origin, Published, TestRun
from torchmatrix.matrix.selectors import matching
from torchmatrix.records.build import BuildRecord, Built, read_built
from torchmatrix.records.evidence import Run, has_failed, levels, read_runs, standing_runs
from torchmatrix.wheels.audit import Audit, audit_wheel
from torchmatrix.wheels.wheel import unpacked

NEW_NUMBER = "Raise `build.number` in matrix.yaml, or the project's version, and build again."
TESTS_FAILED = "its tests failed"
_LONGEST_SUMMARY = 512


@dataclass(frozen=True)
class Offer:
    file: Path
    metadata: bytes
    record: Published


@dataclass(frozen=True)
class Copies:
    """All copies of one wheel in dist/. One that serves every Python lies under several ids, each with evidence."""

    wheel: str
    ids: list[str] = field(default_factory=list)
    builds: list[Built] = field(default_factory=list)
    damage: list[BadInput] = field(default_factory=list)
    """What is wrong with each build.json that cannot be read."""


def wheels_in(out: Path, selectors: Sequence[str]) -> dict[str, Copies]:
    """The selected wheels in dist/, by file name."""
    wheels: dict[str, Copies] = {}
    for folder in sorted(file.parent for file in out.glob("*/*/build.json")):
        try:
            built = read_built(folder)
        except BadInput as error:
            name = max((file.name for file in folder.glob("*.whl")), default=str(folder))
            (copies := wheels.setdefault(name, Copies(name))).damage.append(error)
            copies.ids.append(folder.parent.name)
        else:
            (copies := wheels.setdefault(built.record.wheel, Copies(built.record.wheel))).builds.append(built)
            copies.ids.append(built.record.id)
    if not wheels:
        raise BadInput("it holds no built wheel", "Run `torchmatrix build`, or name another --out.", place=str(out))
    ids = {name for copies in wheels.values() for name in copies.ids}
    chosen = set().union(*(matching(selector, ids, str(out)) for selector in selectors)) or ids
    return {name: copies for name, copies in wheels.items() if chosen.intersection(copies.ids)}


def check_tag(wheels: Sequence[Copies], tag: str) -> None:
    """Raise unless the tag names the version of one of the packages. A label, as in v1.0+2, is passed over."""
    named = set()
    for match in re.finditer(r"(?:^|[-/_@])(?=[vV]?[0-9])", tag):
        try:
            named.add(Version(Version(tag[match.end() :]).public))
            break
        except InvalidVersion:
            continue
    if not named:
        raise BadInput(f"{tag!r} holds no version", "Tag releases like v1.2.0, or leave out --tag.", place="--tag")
    versions: dict[str, set[Version]] = {}
    for record in (built.record for copies in wheels for built in copies.builds):
        versions.setdefault(record.package, set()).add(Version(record.package_version.partition("+")[0]))
    if versions and named not in versions.values():
        held = "; ".join(f"{name} {', '.join(map(str, sorted(found)))}" for name, found in versions.items())
        fix = "Nothing was published. Make the project's version and the tag agree, and build again."
        raise CheckFailed(f"the tag is {tag}, but the wheels are {held}", fix, place="--tag")


def why_not_passed(copies: Sequence[Built]) -> str | None:
    record, runs = copies[0].record, _runs(copies)
    if has_failed(record, runs):
        return TESTS_FAILED
    statuses = {run.status for run in standing_runs(record, runs)}
    if "passed" in statuses:
        return None
    return "all its tests were skipped" if "skipped" in statuses else "no test has run on it"


def read_offer(copies: Sequence[Built]) -> Offer:
    """Prepare a wheel for publishing, or raise why it is refused. It is audited again, since dist/ may be a copy."""
    if refusal := next(_refusals(copies), None):
        raise refusal
    file = copies[0].wheel
    with unpacked(file) as wheel:
        audit = audit_wheel(wheel)
        metadata = (wheel.dist_info / "METADATA").read_bytes()
        headers = wheel.headers("METADATA")
    if audit.problems:
        raise CheckFailed(f"it fails its audit: {'; '.join(audit.problems)}", "Build it again.")
    try:
        return Offer(file, metadata, _record(copies, audit, metadata, headers).at(None))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"an index cannot list it: {' '.join(map(str, first['loc']))} {first['msg']}"
        raise CheckFailed(cause, "Correct that, and build it again.") from error


def _refusals(copies: Sequence[Built]) -> Iterator[TorchmatrixError]:
    for built in copies:
        if not built.is_whole:
            yield CheckFailed(f"{built.wheel} is missing, or is not the file that was audited", "Build it again.")
    if len({built.record.sha256 for built in copies}) > 1:
        ids = ", ".join(built.record.id for built in copies)
        yield CheckFailed(
            f"{ids} hold different bytes under this one name", "Build them in one run, which makes the wheel once."
        )
    for built in copies:
        for run in standing_runs(built.record, _runs([built])):
            if run.status == "failed":
                yield _failed(run)


def _failed(run: Run) -> CheckFailed:
    """The error for a failed run. Only a run of the same kind can replace it, so the fix names that kind."""
    variant, flags = (f" as {run.arch}", " --all-archs") if run.is_of_variant else ("", "")
    flags += " --sanitize" if run.sanitized else ""
    how = f"{variant}{' under the sanitizer' if run.sanitized else ''}{f' on the {run.gpu.name}' if run.gpu else ''}"
    where = f"on an {run.gpu.arch} GPU" if run.gpu else "on a GPU if the tests need one"
    fix = f"Mend it, and run `torchmatrix test {run.id}{flags}` again, {where}."
    return CheckFailed(f"its tests failed in {run.id}{how}", fix)


def _runs(copies: Sequence[Built]) -> list[Run]:
    try:
        return [run for built in copies for run in read_runs(built.folder)]
    except BadInput as error:
        # Refuse only this wheel. Others may have been uploaded already, and their pages must still be written.
        raise CheckFailed(error.cause, error.fix, place=error.place) from error


def _record(copies: Sequence[Built], audit: Audit, metadata: bytes, headers: Message) -> Published:
    build, runs = copies[0].record, _runs(copies)
    toolkit = facts.toolkits().get(build.cuda)
    return Published(
        package=build.package,
        package_version=build.package_version,
        wheel=build.wheel,
        url="unplaced",
        sha256=build.sha256,
        size=copies[0].wheel.stat().st_size,
        metadata_sha256=hashlib.sha256(metadata).hexdigest(),
        requires_python=headers.get("Requires-Python", ""),
        cuda=build.cuda,
        torch=build.torch,
        torch_range=build.torch_range,
        pythons=sorted({built.record.python for built in copies}, key=order),
        cxx11_abi=build.cxx11_abi,
        glibc=audit.glibc or build.glibc,
        driver=(toolkit.driver_same_major or toolkit.driver) if toolkit else None,
        driver_for_ptx=toolkit.driver if toolkit else None,
        sass=names(audit.code.sass),
        ptx=names(audit.code.ptx),
        evidence=levels(build, runs),
        runs=[
            TestRun(
                time=run.time,
                id=run.id,
                status=run.status,
                gpu=run.gpu.name if run.gpu else None,
                arch=run.arch,
                level=run.level,
            )
            for run in standing_runs(build, runs)
        ],
        source=_origin(build),
        summary=_summary(headers),
        homepage=_homepage(headers),
    )


def _summary(headers: Message) -> str:
    text = "".join(filter(str.isprintable, " ".join(str(headers.get("Summary", "")).split())))
    # Old setuptools writes this for a field that is not set.
    return "" if text == "UNKNOWN" else text[:_LONGEST_SUMMARY]


def _homepage(headers: Message) -> str | None:
    """Where someone who must build the project can find its sources."""
    labelled = (str(each).partition(",") for each in headers.get_all("Project-URL", []))
    urls = {re.sub(r"[^a-z]", "", label.lower()): url.strip() for label, _, url in labelled}
    wanted = [*map(urls.get, ("source", "repository", "sourcecode", "github", "homepage")), headers.get("Home-page")]
    return next((str(url) for url in wanted if url and re.fullmatch(WEB_PAGE, str(url))), None)


def _origin(build: BuildRecord) -> Origin:
    project, revision = build.source.project, build.source.revision
    if project.startswith("git+") and revision:
        project = f"{project.rpartition('@')[0]}@{revision}"
    return Origin(
        project=project if project.startswith(("git+", "pypi:")) else None, subdirectory=build.source.subdirectory
    )
