"""Too little disk is reported before a download, not in the middle of one."""

import shutil
from pathlib import Path

_GB = 10**9


def shortage(folder: Path, gigabytes: int) -> str | None:
    """Says so, if the folder's disk is known to have less room."""
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return None
    if free >= gigabytes * _GB:
        return None
    return f"needs about {gigabytes} GB in {folder}, which has {free / _GB:.1f} GB free"
