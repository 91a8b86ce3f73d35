"""Open the folder or S3 store that an address names."""

from pathlib import Path

from torchmatrix.blobs.folder import Folder
from torchmatrix.blobs.store import Store
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.host.network import redact


def open_store(target: str) -> Store:
    if target.startswith("s3://"):
        try:
            from torchmatrix.blobs.s3 import Bucket
        except ModuleNotFoundError as error:
            raise MachineLacks("S3 needs boto3", "Run `pip install boto3` where torchmatrix is installed.") from error
        return Bucket(target)
    if not target or "://" in target or target.startswith(("github:", "s3:")):
        fix = "Name a folder or s3://BUCKET/PREFIX." + " GitHub Releases go in --files-to." * ("github" in target)
        raise BadInput(f"{redact(target)!r} is neither a folder nor a bucket", fix)
    return Folder(Path(target).expanduser())
