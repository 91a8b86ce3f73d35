"""`clean`: what the tool keeps on disk, and freeing it. Wheels in dist/ and base images are never touched."""

import os
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.client import LABEL, Client
from torchmatrix.errors import MachineLacks
from torchmatrix.files.atomic import remove_tree
from torchmatrix.host.cache import cache_folder, cache_root, locked, sweep_scratch

# The cache's own folders, in the order in which a hard-linked file is counted. Anything else in there is the user's.
_FOLDERS = ("downloads", "environments", "compiled", "variants", "sources", "resolved", "shells")
_KEPT_BY_DEFAULT = ("downloads", "compiled", "resolved")


@dataclass(frozen=True)
class Usage:
    name: str
    bytes: int
    removed: bool


def clean(*, everything: bool, dry_run: bool) -> list[Usage]:
    """Measure and free the cache. Without `everything`, only what is quick to make again is removed."""
    with locked(cache_folder("work")):
        if sweep_scratch() and not dry_run:
            raise MachineLacks("another torchmatrix is using the cache", "Wait for it to end, and run this again.")
        usage, seen = [], set[int]()
        for name in _FOLDERS:
            remove = not dry_run and (everything or name not in _KEPT_BY_DEFAULT)
            usage.append(Usage(name, _size(cache_root() / name, seen), remove))
        for item in usage:
            if item.removed and (folder := cache_root() / item.name).exists():
                # The folder is renamed first, so that a half-removed environment cannot be taken for a complete one.
                remove_tree(folder.rename(cache_folder("work") / f"removed-{item.name}"))
    return usage + [images for engine in ("docker", "podman") if (images := _images(engine, dry_run))]


def _images(engine: str, dry_run: bool) -> Usage | None:
    try:
        client = Client.connect(engine)
    except MachineLacks:
        return None
    size, removed = 0, not dry_run
    for image_id in client.labelled_images(f"{LABEL}=image"):
        image = client.inspect_image(image_id) or {}
        base = client.inspect_image(image["Config"]["Labels"][f"{LABEL}.base-id"]) if image else None
        # An image that a user built on one of ours inherits the label, so the name is checked too.
        tags = image.get("RepoTags") or []
        if image and (not tags or any(tag.startswith("localhost/torchmatrix:") for tag in tags)):
            size += image["Size"] - (base["Size"] if base else 0)
            removed = not dry_run and client.run("rmi", *(tags or [image_id])).code == 0 and removed
    return Usage(f"{engine} images", size, removed)


def _size(folder: Path, seen: set[int]) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            if status.st_ino not in seen:
                seen.add(status.st_ino)
                total += status.st_blocks * 512
    return total
