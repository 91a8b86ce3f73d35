"""Add wheels to an index: first the files, then their records, and last the pages, which are made from all records."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from torchmatrix.blobs.store import Store
from torchmatrix.errors import CheckFailed, TorchmatrixError
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.download import NetworkError, TooLarge, download
from torchmatrix.index.github import Release
from torchmatrix.index.offers import NEW_NUMBER, TESTS_FAILED, Copies, Offer, read_offer, why_not_passed
from torchmatrix.index.record import LaterEvidence, Manifest, Published, record_key
from torchmatrix.index.stored import StoredIndex


@dataclass(frozen=True)
class Outcome:
    wheel: str
    ids: list[str]
    status: Literal["published", "unchanged", "skipped", "refused"]
    url: str | None = None
    note: str = ""
    error: TorchmatrixError | None = None


@dataclass(frozen=True)
class _Step:
    """A wheel on its way into the index."""

    outcome: Outcome
    offer: Offer | None = None
    """None once nothing more is to be done with it."""
    record: Published | None = None
    """Its record, once it has one or its files have their address."""
    is_new: bool = False

    def ended(
        self, status: Literal["skipped", "refused"], note: str = "", error: TorchmatrixError | None = None
    ) -> "_Step":
        return _Step(Outcome(self.outcome.wheel, self.outcome.ids, status, None, note, error))


@dataclass(frozen=True)
class Publisher:
    store: Store
    release: Release | None = None
    only_passed: bool = False
    dry_run: bool = False
    warn: Callable[[str], None] = lambda _: None
    all_or_nothing: bool = False

    def publish(self, wheels: Sequence[Copies], tell: Callable[[Outcome], None]) -> list[Outcome]:
        """A wheel that is refused does not stop the others, unless it is all or nothing."""
        index = StoredIndex(self.store, self.warn, dry_run=self.dry_run)
        steps = []
        for step in self._together([self._checked(copies, index) for copies in wheels]):
            steps.append(self._uploaded(step))
            tell(steps[-1].outcome)
        steps = self._together(steps)
        # A draft's files cannot be fetched, and a release that is out may take no more. So the records wait for this.
        if self.release and not self.dry_run and any(step.offer for step in steps):
            self.release.make_public()
        listed = index.contents()
        outcomes = [self._recorded(step, index, listed) for step in steps]
        for step, outcome in zip(steps, outcomes, strict=True):
            if outcome.error is not step.outcome.error:
                tell(outcome)
        if not self.dry_run:
            index.warn_of_damage(index.write_pages().wheels)
        return outcomes

    def _checked(self, copies: Copies, index: StoredIndex) -> _Step:
        step = _Step(Outcome(copies.wheel, copies.ids, "published"))
        if copies.damage:
            return step.ended("refused", error=copies.damage[0])
        try:
            if (reason := why_not_passed(copies.builds)) == TESTS_FAILED:
                self._warn_if_offered(copies, index)
            if self.only_passed and reason:
                return step.ended("skipped", reason)
            offer = read_offer(copies.builds)
        except CheckFailed as error:
            return step.ended("refused", error=error)
        earlier = index.record(offer.record.record_key)
        if earlier and earlier.sha256 != offer.record.sha256:
            return step.ended("refused", error=_taken())
        return _Step(step.outcome, offer, earlier, is_new=earlier is None)

    def _warn_if_offered(self, copies: Copies, index: StoredIndex) -> None:
        record = index.record(record_key(copies.wheel))
        if record and record.sha256 == copies.builds[0].record.sha256 and not index.contents().yank_of(record):
            pin = f"{record.package}=={record.package_version}"
            self.warn(f"{record.wheel} has failed a test since it was published; `torchmatrix yank {pin}` withdraws it")

    def _together(self, steps: list[_Step]) -> list[_Step]:
        if not self.all_or_nothing or all(step.offer for step in steps):
            return steps
        return [step.ended("skipped", "another wheel was left out") if step.offer else step for step in steps]

    def _uploaded(self, step: _Step) -> _Step:
        if step.offer is None:
            return step
        outcome, record = step.outcome, step.record
        try:
            if record is None:
                record = step.offer.record if self.dry_run else self._upload(step.offer)
            elif self._restore_files(step.offer, record):
                outcome = replace(outcome, note="the index's copy was missing or damaged")
            else:
                outcome = replace(outcome, status="unchanged")
        except CheckFailed as error:
            return step.ended("refused", error=error)
        except NetworkError as error:
            outcome = replace(outcome, status="unchanged", note=f"its file could not be checked: {error}")
        return replace(step, outcome=replace(outcome, url=record.url if record else None), record=record)

    def _recorded(self, step: _Step, index: StoredIndex, listed: Manifest) -> Outcome:
        if step.offer is None or (record := step.record) is None:
            return step.outcome
        notes = [step.outcome.note]
        if step.is_new and not self.dry_run and not index.add(record):
            # Another publisher was first.
            record = index.record(record.record_key)
        if record is None or record.sha256 != step.offer.record.sha256:
            return step.ended("refused", error=_taken()).outcome
        if later := _new_evidence(step.offer.record, listed.with_evidence(record)):
            count = f"{len(later.runs)} more test run{'s' * (len(later.runs) > 1)}"
            notes.append(f"its evidence {'would gain' if self.dry_run else 'gained'} {count}")
            if not self.dry_run:
                index.add(later)
        if yank := listed.yank_of(record):
            notes.append(f"it is yanked: {yank.reason}")
        return replace(step.outcome, url=record.url, note="; ".join(filter(None, notes)))

    def _upload(self, offer: Offer) -> Published:
        """Upload the wheel and its metadata, and return its record, which says where they went."""
        with _files(offer) as files:
            if self.release:
                if (url := self.release.add(files[""])) and self.release.add(files[".metadata"]):
                    return offer.record.at(url)
            elif all(self.store.add(offer.record.key + suffix, file) for suffix, file in files.items()):
                return offer.record
        raise _taken()

    def _restore_files(self, offer: Offer, record: Published) -> bool:
        """Upload the wheel and its metadata again if they are missing or damaged, and return whether they were."""
        with _files(offer) as files:
            if not record.is_elsewhere:
                damaged = [self._restore_in_store(record.key + suffix, file) for suffix, file in files.items()]
            elif self.release and self.release.holds(record.url):
                damaged = [self.release.restore(file, dry_run=self.dry_run) for file in files.values()]
            else:
                for suffix, file in files.items():
                    _check_download(record.url + suffix, file)
                return False
        return any(damaged)

    def _restore_in_store(self, key: str, file: Path) -> bool:
        stored = self.store.read(key)
        if stored and hashlib.sha256(stored.data).hexdigest() == file_sha256(file):
            return False
        # If another publisher wrote first, it must have restored the same bytes.
        if not (self.dry_run or self.store.swap(key, file.read_bytes(), stored) or self.store.add(key, file)):
            raise _taken()
        return True


@contextmanager
def _files(offer: Offer) -> Iterator[dict[str, Path]]:
    """The wheel and its metadata, by what each adds to the wheel's name."""
    with scratch_folder() as scratch:
        (metadata := scratch / f"{offer.file.name}.metadata").write_bytes(offer.metadata)
        yield {"": offer.file, ".metadata": metadata}


def _new_evidence(offered: Published, listed: Published) -> LaterEvidence | None:
    """The passing runs that the index lacks. One that only repeats another at a later time adds nothing."""
    known = {(run.id, run.gpu, run.arch, run.level) for run in listed.runs if run.status == "passed"}
    runs = [
        run for run in offered.runs if run.status == "passed" and (run.id, run.gpu, run.arch, run.level) not in known
    ]
    return (
        LaterEvidence(wheel=offered.wheel, sha256=offered.sha256, evidence=offered.evidence, runs=runs)
        if runs
        else None
    )


def _check_download(url: str, file: Path) -> None:
    """Raise if a file in a release that --files-to does not name is missing or damaged. It cannot be restored."""
    try:
        with scratch_folder() as scratch:
            download(url, scratch / file.name, limit=file.stat().st_size)
            if file_sha256(scratch / file.name) == file_sha256(file):
                return
    except NetworkError as error:
        if error.status != 404 and not isinstance(error, TooLarge):
            raise
    raise CheckFailed(f"{url} is missing or damaged", "Name its release with --files-to, and run this again.")


def _taken() -> CheckFailed:
    return CheckFailed("other bytes are published under this name, and a published file never changes", NEW_NUMBER)
