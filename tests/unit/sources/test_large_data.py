import os

import pytest

from support.repositories import write_files
from torchmatrix.matrix.project import LocalProject
from torchmatrix.sources.large_data import LARGE_BYTES
from torchmatrix.sources.source import open_source

CODE = {"setup.py": "setup(name='ops')  # the data is elsewhere", "ops/__init__.py": "", "ops/kernel.cu": ""}


def opened(folder, sizes, files=None, include=()):
    write_files(folder, CODE | dict.fromkeys(sizes, "") | (files or {}))
    for name, size in sizes.items():
        os.truncate(folder / name, size)
    return open_source(LocalProject("."), folder, include=include)


def test_checkpoints_and_a_data_set_of_small_files_are_left_out_and_named(tmp_path):
    images = {f"data/{label}/{number}.jpg": LARGE_BYTES // 10 for label in "ab" for number in range(6)}
    source = opened(tmp_path, {"model.pth": 2 * 10**9, "ops/best.ckpt": LARGE_BYTES, "logo.png": 1000, **images})
    assert set(source.tree.files) == {*CODE, "logo.png"}
    assert [each.path for each in source.large_data] == ["data", "model.pth", "ops/best.ckpt"]
    assert str(source.large_data[1]).startswith("model.pth (2,000 MB) is left out of the build")


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("third/lib.tar.gz", {"setup.py": "unpack('third/lib.tar.gz')"}),
        ("table.bin", {"CMakeLists.txt": "embed(${ROOT}/table.bin)"}),
        ("table.bin", {"setup.py": "import steps", "steps.py": "glob('*.bin')"}),
        ("assets/table.bin", {"MANIFEST.in": "graft assets"}),
        ("ops/weights.pt", {"setup.py": "setup(package_data={'': ['*']})"}),
        ("ops/weights.pt", {"pyproject.toml": "[build-system]\nbuild-backend = 'hatchling.build'"}),
    ],
)
def test_what_the_build_may_need_stays_and_is_named(tmp_path, path, files):
    source = opened(tmp_path, {path: LARGE_BYTES}, files)
    assert path in source.tree.files
    assert "is copied for every build" in str(source.large_data[0])


def test_large_code_and_what_is_included_by_name_stay_without_a_word(tmp_path):
    sizes = dict.fromkeys(["lib/libbig.a", "generated.cu", "data/a.npy", "data/b.npy"], LARGE_BYTES)
    source = opened(tmp_path, sizes, include=["data/a.npy", "."])
    assert set(source.tree.files) == {*CODE, *sizes} - {"data/b.npy"}
    assert [each.path for each in source.large_data] == ["data/b.npy"]
