import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.inside.compiler.cached.store import decode, encode, key_of
from torchmatrix.pipeline.building.compiler_cache import PackageCache, trim

A, B, C = map(key_of, "abc")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
    return PackageCache("12.4", "../My_Package")


def archive(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as packed:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return io.BytesIO(file.getvalue())


def stock(cache, *keys):
    """Oldest first. Returns the size of one."""
    for age, key in enumerate(keys):
        size = (cache.folder / key).write_bytes(encode(key, {}))
        os.utime(cache.folder / key, (age, age))
    return size


@given(st.dictionaries(st.text(), st.binary()), st.data())
def test_an_entry_comes_back_whole_or_not_at_all(entry, data):
    stored = encode(A, entry)
    assert decode(A, stored) == entry and decode(B, stored) is None
    place = data.draw(st.integers(0, len(stored) - 1))
    assert decode(A, stored[:place]) is None
    assert decode(A, stored[:place] + bytes([stored[place] ^ 1]) + stored[place + 1 :]) is None


def test_only_sound_entries_are_taken_from_an_archive(cache, tmp_path):
    members = {f"./{A}": encode(A, {}), B: encode(A, {}), f"../{C}": encode(C, {}), "notes": b"text"}
    assert cache.take(archive(members), replace=True) == {A}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [cache.folder / A]
    assert cache.folder.parent == tmp_path / "cache/compiled/v1"
    assert cache.take(io.BytesIO(b"no archive"), replace=True) == set()


def test_a_full_cache_loses_what_was_used_longest_ago(cache):
    size = stock(cache, A, B, C)
    cache.take(archive({f"{A}.used": b""}), replace=True)
    trim(package_bytes=2 * size)
    assert set(os.listdir(cache.folder)) == {A, C}


def test_all_packages_share_one_limit(cache):
    other = PackageCache("13.0", "other")
    size = stock(cache, A, B)
    stock(other, B, A, C)
    trim(all_bytes=size)
    assert (os.listdir(cache.folder), os.listdir(other.folder)) == ([], [C])
