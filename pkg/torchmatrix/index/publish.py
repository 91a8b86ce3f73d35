"""Add wheels to an index: each file, then its record, and last the pages that all the records amount to."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchmatrix.cache import scratch_folder
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks, TorchmatrixError
from torchmatrix.index.github import Release
from torchmatrix.index.offers import NEW_NUMBER, Offer, read_offer, why_not_passed
from torchmatrix.index.pages import render_pages
from torchmatrix.index.record import MANIFEST, RECORDS, Manifest, Published
from torchmatrix.index.store import Store, Stored
from torchmatrix.records.build import Built
from torchmatrix.stored import read_record, write_record

_ROUNDS = 50
_GENERATOR = b'<meta name="generator" content="torchmatrix">'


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

    def publish(self, wheels: Sequence[Sequence[Built]], tell: Callable[[Outcome], None]) -> list[Outcome]:
        """A wheel that is refused does not stop the others."""
        self._check_front_page()
        outcomes = []
        for copies in wheels:
            outcomes.append(self._one(copies))
            tell(outcomes[-1])
        if not self.dry_run:
            self._write_pages()
        return outcomes

    def _one(self, copies: Sequence[Built]) -> Outcome:
        wheel, ids = copies[0].record.wheel, [built.record.id for built in copies]
        try:
            if self.only_passed and (reason := why_not_passed(copies)):
                return Outcome(wheel, ids, "skipped", note=reason)
            offer = read_offer(copies)
            if (earlier := self._record(offer.record.record_key)) is None:
                return Outcome(wheel, ids, "published", (offer.record if self.dry_run else self._add(offer)).url)
            if earlier.sha256 != offer.record.sha256:
                raise _taken()
        except CheckFailed as error:
            return Outcome(wheel, ids, "refused", error=error)
        is_same = earlier.evidence == offer.record.evidence
        return Outcome(wheel, ids, "unchanged", earlier.url, "" if is_same else "it keeps the evidence it went up with")

    def _add(self, offer: Offer) -> Published:
        with scratch_folder() as scratch:
            (metadata := scratch / f"{offer.file.name}.metadata").write_bytes(offer.metadata)
            record = offer.record.at(self._upload(offer.file, offer.record.key))
            self._upload(metadata, f"{record.key}.metadata")
            write_record(scratch / "record.json", record)
            if self.store.add(record.record_key, scratch / "record.json"):
                return record
        first = self._record(record.record_key)
        if first is None or first.sha256 != record.sha256:
            raise _taken()
        return first

    def _upload(self, file: Path, key: str) -> str | None:
        """Returns its address, if that is outside the index."""
        if self.release and (url := self.release.add(file)):
            return url
        if not self.release and self.store.add(key, file):
            return None
        raise _taken()

    def _record(self, key: str) -> Published | None:
        if (stored := self.store.read(key)) is None:
            return None
        with scratch_folder() as scratch:
            (scratch / "record.json").write_bytes(stored.data)
            try:
                return read_record(scratch / "record.json", Published, "Restore it, or remove it and publish again.")
            except BadInput as error:
                error.place = f"{key} in the index"
                raise

    def _write_pages(self) -> None:
        """A page is replaced only if it was read before the records were last listed, so it never loses a wheel."""
        known: dict[str, Published | None] = {}
        with ThreadPoolExecutor(8) as pool:
            for _ in range(_ROUNDS):
                keys = self._record_keys()
                known |= zip(new := list(keys - known.keys()), pool.map(self._record, new), strict=True)
                pages = render_pages(list(filter(None, map(known.get, keys))))
                present = dict(zip(pages, pool.map(self.store.read, pages), strict=True))
                if not keys and present[MANIFEST] is None:
                    return
                stale = [key for key, old in present.items() if old is None or old.data != pages[key]]
                if self._record_keys() != keys:
                    continue
                if all(self.store.swap(key, pages[key], present[key]) for key in stale) and self._record_keys() == keys:
                    return
        raise MachineLacks("other publishers kept changing the index", "Run this again; the wheels are uploaded.")

    def _record_keys(self) -> set[str]:
        return {key for key in self.store.keys(RECORDS) if key.endswith(".whl.json")}

    def _check_front_page(self) -> None:
        for key, is_ours in (("index.html", _is_picker), (MANIFEST, _is_manifest)):
            if (stored := self.store.read(key)) and not is_ours(stored):
                cause = f"it has another {key}, which would be overwritten; or a newer torchmatrix wrote that"
                raise BadInput(cause, "Give the index a folder of its own, or upgrade torchmatrix.", place="--to")


def _is_picker(stored: Stored) -> bool:
    return _GENERATOR in stored.data


def _is_manifest(stored: Stored) -> bool:
    try:
        data = json.loads(stored.data)
        return bool(data["version"] == Manifest.model_fields["version"].default and "wheels" in data)
    except (ValueError, KeyError, TypeError):
        # A damaged one is written anew from the records.
        return b'"wheels"' in stored.data or not stored.data


def _taken() -> CheckFailed:
    return CheckFailed("other bytes are published under this name, and a published file never changes", NEW_NUMBER)
