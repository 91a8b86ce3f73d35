"""Add wheels to an index: first each file, then its record, and last the pages, which are made from all records."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from torchmatrix.blobs.store import Store, Stored
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks, TorchmatrixError
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.versioned import Record, read_record, write_record
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.download import NetworkError, TooLarge, download
from torchmatrix.index.github import Release
from torchmatrix.index.offers import NEW_NUMBER, Copies, Offer, read_offer, why_not_passed
from torchmatrix.index.pages import render_pages
from torchmatrix.index.record import MANIFEST, RECORDS, Manifest, Published

_ROUNDS = 50
_GENERATOR = b'<meta name="generator" content="torchmatrix">'

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Outcome:
    wheel: str
    ids: list[str]
    status: Literal["published", "unchanged", "skipped", "refused"]
    url: str | None = None
    note: str = ""
    error: TorchmatrixError | None = None


@dataclass(frozen=True)
class Publisher:
    store: Store
    release: Release | None = None
    only_passed: bool = False
    dry_run: bool = False
    warn: Callable[[str], None] = lambda _: None

    def publish(self, wheels: Sequence[Copies], tell: Callable[[Outcome], None]) -> list[Outcome]:
        """A wheel that is refused does not stop the others."""
        self._check_front_page()
        lost = self._restore_records()
        outcomes = []
        for copies in wheels:
            outcomes.append(self._one(copies, lost))
            tell(outcomes[-1])
        if not self.dry_run:
            self._warn_of_damage(self._write_pages())
        return outcomes

    def _one(self, copies: Copies, lost: Mapping[str, Published]) -> Outcome:
        wheel, ids = copies.wheel, copies.ids
        if copies.damage:
            return Outcome(wheel, ids, "refused", error=copies.damage[0])
        try:
            if self.only_passed and (reason := why_not_passed(copies.builds)):
                return Outcome(wheel, ids, "skipped", note=reason)
            offer = read_offer(copies.builds)
            if (earlier := self._record(key := offer.record.record_key) or lost.get(key)) is None:
                return Outcome(wheel, ids, "published", (offer.record if self.dry_run else self._add(offer)).url)
            if earlier.sha256 != offer.record.sha256:
                raise _taken()
            if self._restore_files(offer, earlier):
                return Outcome(wheel, ids, "published", earlier.url, "the index's copy was missing or damaged")
        except CheckFailed as error:
            return Outcome(wheel, ids, "refused", error=error)
        except NetworkError as error:
            url = earlier.url if earlier else None
            return Outcome(wheel, ids, "unchanged", url, f"its file could not be checked: {error}")
        is_same = earlier.evidence == offer.record.evidence
        return Outcome(wheel, ids, "unchanged", earlier.url, "" if is_same else "it keeps the evidence it went up with")

    def _restore_files(self, offer: Offer, record: Published) -> bool:
        """Upload the wheel and its metadata again if they are missing or damaged, and return whether they were."""
        with scratch_folder() as scratch:
            (metadata := scratch / f"{offer.file.name}.metadata").write_bytes(offer.metadata)
            files = {"": offer.file, ".metadata": metadata}
            if not record.is_elsewhere:
                damaged = [self._restore_in_store(record.key + suffix, file) for suffix, file in files.items()]
            elif self.release and self.release.holds(record.url):
                damaged = [self.release.restore(file, dry_run=self.dry_run) for file in files.values()]
            else:
                for suffix, file in files.items():
                    _check_download(record.url + suffix, file, scratch / "downloaded")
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

    def _restore_records(self) -> dict[str, Published]:
        """Restore lost records from the manifest, and return them. A wheel whose file is gone too stays withdrawn."""
        listed: list[Published] | None = None
        if stored := self.store.read(MANIFEST):
            with suppress(BadInput):
                listed = _parse(stored, Manifest).wheels
        # The front page is written last, so an index that has one must once have had records.
        if listed is None and self.store.read("index.html") and not self._record_keys():
            cause = f"the index has lost both {RECORDS} and {MANIFEST}, so new pages would list none of its wheels"
            raise BadInput(cause, "Restore either. To start the index anew, remove its index.html.", place="--to")
        keys = self._record_keys()
        absent = (wheel for wheel in listed or () if wheel.record_key not in keys)
        lost = {each.record_key: each for each in absent if each.is_elsewhere or self.store.size(each.key) is not None}
        if lost:
            self.warn(f"the index has lost {len(lost)} of its records; those in {MANIFEST} take their place")
        if not self.dry_run:
            for record in lost.values():
                self._add_record(record)
        return lost

    def _warn_of_damage(self, records: Sequence[Published]) -> None:
        """Warn of published files that are missing or have the wrong size. Only those in dist/ could be restored."""
        held = [record for record in records if not record.is_elsewhere]
        with ThreadPoolExecutor(8) as pool:
            for record, size in zip(held, pool.map(self.store.size, (record.key for record in held)), strict=True):
                if size != record.size:
                    state = "missing" if size is None else "damaged"
                    self.warn(f"{record.wheel} is {state} in the index; publish it again from a dist/ that has it")

    def _add(self, offer: Offer) -> Published:
        with scratch_folder() as scratch:
            (metadata := scratch / f"{offer.file.name}.metadata").write_bytes(offer.metadata)
            record = offer.record.at(self._upload(offer.file, offer.record.key))
            self._upload(metadata, f"{record.key}.metadata")
        if self._add_record(record):
            return record
        first = self._record(record.record_key)
        if first is None or first.sha256 != record.sha256:
            raise _taken()
        return first

    def _add_record(self, record: Published) -> bool:
        with scratch_folder() as scratch:
            write_record(scratch / "record.json", record)
            return self.store.add(record.record_key, scratch / "record.json")

    def _upload(self, file: Path, key: str) -> str | None:
        """Upload a file. Returns its address if it went to a GitHub release, and None if it is in the index itself."""
        if self.release and (url := self.release.add(file)):
            return url
        if not self.release and self.store.add(key, file):
            return None
        raise _taken()

    def _record(self, key: str) -> Published | None:
        if (stored := self.store.read(key)) is None:
            return None
        try:
            return _parse(stored, Published)
        except BadInput as error:
            error.place = f"{key} in the index"
            raise

    def _write_pages(self) -> list[Published]:
        """Write the pages from the records, repeating if another publisher interferes.

        A page is replaced only if it was read before the records were last listed, so it never loses a wheel.
        """
        known: dict[str, Published | None] = {}
        with ThreadPoolExecutor(8) as pool:
            for _ in range(_ROUNDS):
                keys = self._record_keys()
                known |= zip(new := list(keys - known.keys()), pool.map(self._record, new), strict=True)
                pages = render_pages(records := list(filter(None, map(known.get, keys))))
                present = dict(zip(pages, pool.map(self.store.read, pages), strict=True))
                if not keys and present[MANIFEST] is None:
                    return []
                stale = [key for key, old in present.items() if old is None or old.data != pages[key]]
                if self._record_keys() != keys:
                    continue
                if all(self.store.swap(key, pages[key], present[key]) for key in stale) and self._record_keys() == keys:
                    return records
        raise MachineLacks("other publishers kept changing the index", "Run this again; the wheels are uploaded.")

    def _record_keys(self) -> set[str]:
        return {key for key in self.store.keys(RECORDS) if key.endswith(".whl.json")}

    def _check_front_page(self) -> None:
        for key, is_ours in (("index.html", _is_picker), (MANIFEST, _is_manifest)):
            if (stored := self.store.read(key)) and not is_ours(stored):
                cause = f"it has another {key}, which would be overwritten; or a newer torchmatrix wrote that"
                raise BadInput(cause, "Give the index a folder of its own, or upgrade torchmatrix.", place="--to")


def _parse(stored: Stored, kind: type[R]) -> R:
    with scratch_folder() as scratch:
        (scratch / "record.json").write_bytes(stored.data)
        return read_record(scratch / "record.json", kind, "Restore it, or remove it and publish again.")


def _check_download(url: str, file: Path, copy: Path) -> None:
    """Raise if a file in a release that --files-to does not name is missing or damaged. It cannot be restored."""
    try:
        download(url, copy, limit=file.stat().st_size)
        if file_sha256(copy) == file_sha256(file):
            return
    except NetworkError as error:
        if error.status != 404 and not isinstance(error, TooLarge):
            raise
    raise CheckFailed(f"{url} is missing or damaged", "Name its release with --files-to, and run this again.")


def _is_picker(stored: Stored) -> bool:
    return _GENERATOR in stored.data


def _is_manifest(stored: Stored) -> bool:
    try:
        data = json.loads(stored.data)
        return bool(data["version"] == Manifest.model_fields["version"].default and "wheels" in data)
    except (ValueError, KeyError, TypeError):
        # A damaged manifest still counts as ours, and is written again from the records.
        return b'"wheels"' in stored.data or not stored.data


def _taken() -> CheckFailed:
    return CheckFailed("other bytes are published under this name, and a published file never changes", NEW_NUMBER)
