"""Indexes of stand-in wheels, which hold no binary but have the names and requirements of real ones."""

import hashlib
import zipfile

from support.records import published
from support.user_pythons import tiny_wheel
from torchmatrix.blobs.choice import open_store
from torchmatrix.files.atomic import file_sha256, write_whole
from torchmatrix.index.stored import StoredIndex


def index_of(folder, *wheels):
    """Each of `wheels` holds the arguments of `published`. The package is `ext`, and serves every Python."""
    index = StoredIndex(open_store(str(folder)), print)
    for fields in wheels:
        record = published(tag="py3-none", **fields)
        file = tiny_wheel(folder.with_name("stand-ins"), "ext", record.package_version, record.serves.requirement)
        metadata = zipfile.ZipFile(file).read(f"ext-{record.package_version}.dist-info/METADATA")
        write_whole(folder / record.key, file.read_bytes())
        write_whole(folder / f"{record.key}.metadata", metadata)
        hashes = {"sha256": file_sha256(file), "metadata_sha256": hashlib.sha256(metadata).hexdigest()}
        index.add(record.model_copy(update={"size": file.stat().st_size, **hashes}))
    index.write_pages()
    return folder
