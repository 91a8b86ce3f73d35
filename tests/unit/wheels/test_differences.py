import sys
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from torchmatrix.wheels.differences import wheel_differences

FILES = {"a.py": b"x = 1\ny = 2\n", "a.bin": b"\0\1\2", "a-1.dist-info/RECORD": b"1"}


def differences(tmp_path, first, second, method=zipfile.ZIP_STORED):
    for folder, files, packing in (("first", first, zipfile.ZIP_STORED), ("second", second, method)):
        (tmp_path / folder).mkdir()
        with zipfile.ZipFile(tmp_path / folder / "a.whl", "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, packing)
    return list(map(str, wheel_differences(tmp_path / "first/a.whl", tmp_path / "second/a.whl")))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"a.py": b"x = 1\ny = 3\n", "a-1.dist-info/RECORD": b"2"}, ["a.py: line 2 was 'y = 2', and is now 'y = 3'"]),
        ({"a.bin": b"\0\1\2\3"}, ["a.bin: it differs from byte 3"]),
        ({"b.py": b""}, ["b.py: only the rebuilt wheel has it"]),
        ({"a-1.dist-info/RECORD": b"2"}, ["a-1.dist-info/RECORD: line 1 was '1', and is now '2'"]),
    ],
)
def test_the_file_and_the_place_are_named(tmp_path, change, expected):
    assert differences(tmp_path, FILES, FILES | change) == expected


def test_the_same_files_packed_otherwise_are_a_difference(tmp_path):
    (found,) = differences(tmp_path, FILES, FILES, zipfile.ZIP_DEFLATED)
    assert "packed otherwise" in found


def test_in_a_binary_the_section_is_named(tmp_path):
    with Path(sys.executable).open("rb") as file:
        offset = ELFFile(file).get_section_by_name(".rodata")["sh_offset"]
    changed = bytearray(original := Path(sys.executable).read_bytes())
    changed[offset] ^= 1
    assert differences(tmp_path, {"a.so": original}, {"a.so": changed}) == ["a.so: it differs in .rodata"]
