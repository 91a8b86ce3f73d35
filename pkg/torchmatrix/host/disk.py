"""Check for free disk before a download, so that it does not fail halfway."""

import shutil
from pathlib import Path

_GB = 10**9


def shortage(folder: Path, gigabytes: int) -> str | None:
    """A message if the folder's disk has less free space than this. None if it has enough, or if that is unknown."""
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return None
    if free >= gigabytes * _GB:
        return None
    return f"needs about {gigabytes} GB in {folder}, which has {free / _GB:.1f} GB free"
