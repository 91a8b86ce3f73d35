import io
import random
import zipfile

from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.wheels.deflated import add_deflated


def zipped(files, add):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            add(archive, member, content)
    return file.getvalue()


def ours(files, cache):
    return zipped(files, lambda *member: add_deflated(*member, cache))


def standard(files):
    def add(archive, member, content):
        archive.writestr(member, content, zipfile.ZIP_DEFLATED)

    return zipped(files, add)


@given(st.dictionaries(st.text("aé./", min_size=1, max_size=5).map("{}x".format), st.binary(max_size=99), max_size=4))
def test_the_bytes_are_the_standard_librarys(files):
    assert ours(files, None) == standard(files)


def test_a_large_file_is_compressed_once_and_a_damaged_entry_is_a_miss(tmp_path):
    files = {"large.so": random.Random(0).randbytes(1 << 10) * (1 << 10), "small.py": b"pass"}
    assert ours(files, tmp_path) == standard(files)
    (entry,) = tmp_path.iterdir()
    written = entry.stat().st_ino
    assert ours(files, tmp_path) == standard(files) and entry.stat().st_ino == written
    entry.write_bytes(entry.read_bytes()[:-1])
    assert ours(files, tmp_path) == standard(files)
