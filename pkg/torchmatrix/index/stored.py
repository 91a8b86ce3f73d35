"""An index in its store. Its records never change, and its pages are made from them, so writers need not take turns."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from torchmatrix.blobs.store import Store, Stored
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.files.versioned import parse_record, write_record
from torchmatrix.host.cache import scratch_folder
from torchmatrix.index.pages import is_front_page, render_pages
from torchmatrix.index.record import EVIDENCE, MANIFEST, RECORDS, YANKS, LaterEvidence, Manifest, Published, Yank

Entry = Published | Yank | LaterEvidence

_KINDS: dict[str, type[Entry]] = {RECORDS: Published, YANKS: Yank, EVIDENCE: LaterEvidence}
_ROUNDS = 50
_MEND = "Restore it, or remove it and publish again."


class StoredIndex:
    def __init__(self, store: Store, warn: Callable[[str], None], *, dry_run: bool = False) -> None:
        """Open the index, which need not exist yet, and restore any records that it has lost."""
        self.store, self._warn, self._dry_run = store, warn, dry_run
        front, manifest = store.read("index.html"), store.read(MANIFEST)
        listed = _listed(manifest)
        if front and not is_front_page(front.data):
            raise _not_ours("index.html")
        if manifest and listed is None and not _is_manifest(manifest):
            raise _not_ours(MANIFEST)
        keys = self._keys()
        # The front page is written last, so an index that has one must once have had records.
        if listed is None and front and not any(key.startswith(RECORDS) for key in keys):
            cause = f"the index has lost both {RECORDS} and {MANIFEST}, so new pages would list none of its wheels"
            raise BadInput(cause, "Restore either. To start the index anew, remove its index.html.", place="--to")
        # Since a record never changes, its copy in the manifest saves a request for it.
        self._known = {key: entry for key, entry in (listed or {}).items() if key in keys}
        absent = {key: entry for key, entry in (listed or {}).items() if key not in keys}
        self._lost = {key: entry for key, entry in absent.items() if not self._is_withdrawn(entry)}
        if self._lost:
            warn(f"the index has lost {len(self._lost)} of its records; those in {MANIFEST} take their place")
        if not dry_run:
            for entry in self._lost.values():
                self.add(entry)
            # The name of a withdrawn wheel is free again, and its old record must not be taken for the new one.
            if len(absent) > len(self._lost):
                self.write_pages()

    def contents(self) -> Manifest:
        return self._manifest(self._keys() | self._lost.keys())

    def record(self, key: str) -> Published | None:
        """A wheel's record, as it is in the store now."""
        entry = self._read(key) or self._lost.get(key)
        return entry if isinstance(entry, Published) else None

    def add(self, entry: Entry) -> bool:
        """Returns False if its name is taken by another record."""
        with scratch_folder() as scratch:
            write_record(scratch / "record.json", entry)
            return self.store.add(entry.record_key, scratch / "record.json")

    def write_pages(self) -> Manifest:
        """Write the pages from the records, repeating if another writer interferes.

        A page is replaced only if it was read before the records were last listed, so it never loses one.
        """
        with ThreadPoolExecutor(8) as pool:
            for _ in range(_ROUNDS):
                manifest = self._manifest(keys := self._keys())
                pages = render_pages(manifest.wheels, manifest.yanks, manifest.evidence)
                present = dict(zip(pages, pool.map(self.store.read, pages), strict=True))
                if not keys and present[MANIFEST] is None:
                    return manifest
                stale = [key for key, old in present.items() if old is None or old.data != pages[key]]
                if self._keys() != keys:
                    continue
                if all(self.store.swap(key, pages[key], present[key]) for key in stale) and self._keys() == keys:
                    return manifest
        raise MachineLacks("other publishers kept changing the index", "Run this again; what was uploaded stays.")

    def warn_of_damage(self, wheels: Iterable[Published]) -> None:
        """Warn of files that are missing or have the wrong size."""
        held = [wheel for wheel in wheels if not wheel.is_elsewhere]
        with ThreadPoolExecutor(8) as pool:
            listings = pool.map(self.store.listing, {f"{wheel.pair}/{wheel.package}/" for wheel in held})
            sizes = {key: size for listing in listings for key, size in listing.items()}
        for wheel in held:
            if (size := sizes.get(wheel.key)) != wheel.size:
                state = "missing" if size is None else "damaged"
                self._warn(f"{wheel.wheel} is {state} in the index; publish it again from a dist/ that has it")

    def _keys(self) -> set[str]:
        keys = (key for folder in _KINDS for key in self.store.listing(folder))
        return {key for key in keys if key.endswith(".whl.json" if key.startswith(RECORDS) else ".json")}

    def _manifest(self, keys: set[str]) -> Manifest:
        unread = list(keys - self._known.keys())
        with ThreadPoolExecutor(8) as pool:
            read = zip(unread, pool.map(self._read, unread), strict=True)
            self._known |= {key: found for key, entry in read if (found := entry or self._lost.get(key))}
        entries = [self._known[key] for key in sorted(keys & self._known.keys())]
        return Manifest.model_construct(
            wheels=[entry for entry in entries if isinstance(entry, Published)],
            yanks=[entry for entry in entries if isinstance(entry, Yank)],
            evidence=[entry for entry in entries if isinstance(entry, LaterEvidence)],
        )

    def _read(self, key: str) -> Entry | None:
        stored = self.store.read(key)
        kind = _KINDS[key[: key.index("/") + 1]]
        return parse_record(stored.data, f"{key} in the index", kind, _MEND) if stored else None

    def _is_withdrawn(self, entry: Entry) -> bool:
        """Whether a lost record was deleted on purpose, which shows in that its file is gone too."""
        return isinstance(entry, Published) and not entry.is_elsewhere and self.store.size(entry.key) is None


def _listed(stored: Stored | None) -> dict[str, Entry] | None:
    """The records in the manifest, by their keys. None if it is absent or cannot be read."""
    if stored:
        with suppress(BadInput):
            manifest = parse_record(stored.data, MANIFEST, Manifest, _MEND)
            entries: list[Entry] = [*manifest.wheels, *manifest.yanks, *manifest.evidence]
            return {entry.record_key: entry for entry in entries}
    return None


def _is_manifest(stored: Stored) -> bool:
    try:
        data = json.loads(stored.data)
        return bool(data["version"] == Manifest.model_fields["version"].default and "wheels" in data)
    except (ValueError, KeyError, TypeError):
        # A damaged manifest still counts as ours, and is written again from the records.
        return b'"wheels"' in stored.data or not stored.data


def _not_ours(key: str) -> BadInput:
    cause = f"it has another {key}, which would be overwritten; or a newer torchmatrix wrote that"
    return BadInput(cause, "Give the index a folder of its own, or upgrade torchmatrix.", place="--to")
