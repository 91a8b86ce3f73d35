from dataclasses import replace
from pathlib import Path

import pytest

from support.repositories import write_files
from torchmatrix.errors import BadInput
from torchmatrix.matrix.project import LocalProject
from torchmatrix.sources.source import open_source


@pytest.fixture
def source_of(tmp_path):
    return lambda files: open_source(LocalProject(str(write_files(tmp_path / "My Ops", files))), Path())


def needing(name, *requires):
    return {f"{name}/pyproject.toml": f"[build-system]\nrequires = {list(requires)}\n[project]\nname = '{name}'"}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"setup.py": "N = 'Fused_Ops'\nsetuptools.setup(name=N)"}, "fused-ops"),
        ({"setup.py": "setup(name=compute())", "PKG-INFO": "Name: released\n"}, "released"),
        ({"setup.py": "", "setup.cfg": "[metadata]\nname = configured"}, "configured"),
        ({"setup.py": "print 'Python 2'"}, "my-ops"),
    ],
)
def test_the_name_is_found_without_running_anything(source_of, files, name):
    assert source_of(files).package(".").name == name


def test_build_requirements_are_gathered_from_everywhere_but_torch_is_never_one(source_of):
    files = {
        "pyproject.toml": "[build-system]\nrequires = ['Torch==1.4', 'NumPy<2']",
        "setup.cfg": "[options]\nsetup_requires = cffi; six",
        "setup.py": "import pkg_resources, yaml, own\nsetup(setup_requires=['pytest-runner', 'ninja'], a='x.pyx')",
        "yaml.py": "",
        "own/__init__.py": "from .model import Net",
        "own/model.py": "import scipy\ndef later():\n    import torchvision",
    }
    expected = ("cffi", "cython", "ninja", "numpy<2", "scipy", "setuptools<82", "six")
    assert source_of(files).package(".").requires == expected


@pytest.mark.parametrize("system", ["requires = 'ninja'", "requires = ['!']", "requires = ['a @ https://a.invalid/a']"])
def test_a_build_system_that_cannot_be_met_is_bad_input(source_of, system):
    with pytest.raises(BadInput, match="My Ops"):
        source_of({"pyproject.toml": f"[build-system]\n{system}"}).package(".")


def test_siblings_are_built_first_in_order_and_never_taken_from_an_index(source_of):
    files = needing("top", "mid", "glm") | needing("mid", "base>=1", "ninja") | needing("base", "top")
    files |= {"third_party/glm/setup.py": "setup(name='glm')", "broken/pyproject.toml": "["}
    package = source_of(files).package("top")
    assert ([need.name for need in package.needs], package.requires) == (["base", "mid"], ("glm", "ninja"))


def test_a_sibling_that_setup_py_merely_imports_is_built_first_too(source_of):
    source = source_of({"a/setup.py": "import corelib", "b/setup.py": "", "b/corelib/__init__.py": ""})
    assert [need.subdirectory for need in source.package("a").needs] == ["b"]


def test_only_a_build_that_asks_git_depends_on_the_commit(source_of):
    source = replace(source_of({"a/setup.py": "run(['git', 'describe'])", "b/setup.py": ""}), described="v1")
    assert (source.package("a").history, source.package("b").history) == ("v1", None)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"lib/ops/setup.py": ""}, "Set `subdirectory` to where one is: lib/ops"),
        ({"build.py": "from torch.utils.ffi import create_extension"}, "0.4.1 is the last torch"),
        ({"op.py": "from torch.utils.cpp_extension import load\nload('a', [])"}, "torchmatrix shell --python"),
    ],
)
def test_a_project_with_no_setup_at_its_top_is_told_what_to_do(source_of, files, advice):
    with pytest.raises(BadInput, match=advice):
        source_of(files).package(".")


def test_the_top_is_not_offered_as_two_dots(source_of):
    with pytest.raises(BadInput, match="where one is: the top"):
        source_of({"setup.py": ""}).package("setup.py")
