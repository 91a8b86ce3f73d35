"""Which packages an install may change. uv is real; the packages, torch included, are stand-ins on a loopback index."""

import tarfile
from dataclasses import replace

import pytest
from packaging.requirements import Requirement

from support.programs import from_conda_forge
from support.projects import PROJECTS
from support.serving import serving
from support.tool import torchmatrix
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.cli.progress import Progress
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.interpreter.apply import check_open
from torchmatrix.interpreter.build_tools import build_tools
from torchmatrix.interpreter.plan import plan_requirements
from torchmatrix.interpreter.probe import probe_interpreter
from torchmatrix.pipeline.installing.run import Installation

TORCH = """
__version__ = "2.6.0+nightly"
class version: cuda = "12.4"
class _C: _GLIBCXX_USE_CXX11_ABI = True
"""
ON_THE_INDEX = [
    ("torch", "2.6.0", "cuda-from-pypi"),
    ("torch", "2.7.0"),
    ("vision", "0.21", "torch==2.6.0", "numpy"),
    ("vision", "0.22", "torch==2.7.0"),
    ("sympy", "1.14"),
    ("mpmath", "1.4"),
    ("cublas", "13"),
    ("numpy", "1.26"),
    ("numpy", "2.1"),
    ("modern", "1", "numpy>=2"),
    ("einops", "0.8"),
    ("setuptools", "70"),
    ("pip", "25"),
    ("wheel", "1"),
    ("packaging", "1"),
]


@pytest.fixture
def user(tmp_path, monkeypatch):
    # The Python that runs the tests may lack the headers that `install --from` asks for.
    user = new_venv(tmp_path / "venv", from_conda_forge("python=3.11") / "bin/python")
    here = tmp_path / "installed"
    needs = ["sympy", "toolkit[blas]", "absent-as-under-conda", "einops; extra == 'more'"]
    user.add(tiny_wheel(here, "torch", "2.6.0+nightly", *needs, files={"torch/__init__.py": TORCH}))
    for package in [
        ("sympy", "1.13", "mpmath"),
        ("mpmath", "1.3"),
        ("toolkit", "12", "cublas; extra == 'blas'"),
        ("cublas", "12"),
        ("numpy", "1.24"),
        ("einops", "0.6"),
        ("on-no-index", "1+local", "einops<0.7"),
        ("setuptools", "59"),
    ]:
        user.add(tiny_wheel(here, *package))
    for package in ON_THE_INDEX:
        tiny_wheel(tmp_path / "simple", *package)
    with serving(tmp_path / "simple") as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        yield user


def install(user, *requires, extras=(), files=None, name="ext", **options):
    wheel = tiny_wheel(user.root.parent, name, "1.0", "torch==2.6.0", *requires, files=files)
    installation = Installation(probe_interpreter(user.python), Progress(live=False, verbose=False), **options)
    return {change.name: change.new for change in installation.install([wheel], extras).dependencies}


def test_a_package_that_needs_torch_gets_the_version_that_suits_the_one_here(user):
    before = user.files()
    assert install(user, "vision", "on-no-index", "einops", "absent; python_version < '3'") == {"vision": "0.21"}
    assert user.run("import ext, vision; print(vision.__version__)").stdout == "0.21\n"
    assert before.items() <= user.files().items()


def test_other_packages_move_only_as_far_as_they_must_and_a_casualty_is_named(user, capsys):
    assert install(user, "numpy>=1.25", "einops>=0.7", "sympy") == {"einops": "0.8", "numpy": "1.26"}
    assert "on-no-index 1+local asks for einops<0.7, and gets 0.8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("need", "kept"),
    [
        ("vision>=0.22", "torch 2.6.0+nightly"),
        ("sympy>=1.14", "sympy 1.13"),
        ("mpmath>=1.4", "mpmath 1.3"),
        ("cublas>=13", "cublas 12"),
        ("numpy>=2", "numpy==1.*"),
        ("modern", "numpy==1.*"),
    ],
)
def test_a_conflict_with_what_must_stay_changes_nothing(user, need, kept):
    before = user.files()
    with pytest.raises(MachineLacks) as raised:
        install(user, "einops>=0.7", need)
    assert f"beside {kept}, which must stay" in raised.value.cause and "file:" not in raised.value.cause
    assert user.files() == before


def test_no_deps_and_extras(user):
    assert install(user, "modern", dependencies=False) == {}
    assert install(user, "vision; extra == 'a'", "modern; extra == 'b'", extras=["a"]) == {"vision": "0.21"}


def test_an_extra_that_the_wheel_lacks_is_named(user, capsys):
    assert install(user, "einops\nProvides-Extra: Train_All", extras=["train-all", "trian"]) == {}
    said = capsys.readouterr().err
    assert "no extra named trian; it has train-all" in said and "named train-all" not in said


def test_the_same_version_is_installed_anew(user):
    for text in ("first", "second"):
        install(user, files={"ext.py": f"print({text!r})"})
        assert user.run("import ext").stdout == f"{text}\n"


@pytest.mark.parametrize(
    "wheel",
    [{"name": "sympy"}, {"files": {"torch/__init__.py": ""}}, {"files": {"ext-1.0.data/purelib/torch/a.py": ""}}],
)
def test_a_wheel_may_not_overwrite_torch(user, wheel):
    before = user.files()
    with pytest.raises(CheckFailed, match="would overwrite"):
        install(user, **wheel)
    assert user.files() == before


@pytest.mark.parametrize("path", ["../escaped", "ext/../../../../../escaped", "{root}/escaped"])
def test_a_wheel_whose_paths_lead_outside_is_refused(user, tmp_path, path):
    before = user.files()
    with pytest.raises(BadInput, match="outside"):
        install(user, files={path.format(root=tmp_path): ""})
    assert user.files() == before and not list(tmp_path.rglob("escaped"))


def test_an_import_that_crashes_or_finds_another_copy_is_a_failure(user, tmp_path, monkeypatch):
    with pytest.raises(CheckFailed, match="Python ended: signal 9"):
        install(user, files={"ext.py": "import os; os.kill(os.getpid(), 9)"})
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone/ext.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "clone"))
    with pytest.raises(CheckFailed, match=r"clone/ext\.py first"):
        install(user)


def test_build_tools_go_beside_the_environment(user):
    before = user.files()
    folder = build_tools(
        probe_interpreter(user.python), ["vision", "numpy>=2", "oldest-supported-numpy"], for_wheel=True
    )
    names = sorted(path.stem for path in folder.glob("*.dist-info"))
    assert names == ["packaging-1", "pip-25", "setuptools-70", "vision-0.21", "wheel-1"] and user.files() == before
    assert build_tools(probe_interpreter(user.python), [], for_wheel=False) is None


def test_the_systems_own_python_is_left_alone_unless_the_user_says_so(user, monkeypatch):
    managed = replace(probe_interpreter(user.python), is_managed=True)
    for name in ("PIP_BREAK_SYSTEM_PACKAGES", "UV_BREAK_SYSTEM_PACKAGES"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(MachineLacks, match="PIP_BREAK_SYSTEM_PACKAGES"):
        check_open(managed)
    monkeypatch.setenv("PIP_BREAK_SYSTEM_PACKAGES", "1")
    check_open(managed)


def test_of_several_packages_in_a_tree_those_that_compile_cuda_are_chosen(user, tmp_path):
    for file in ("setup.py", "ops/knn/setup.py", "tools/setup.py"):
        (path := tmp_path / "tree" / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("CUDAExtension" * ("knn" in file))

    def dry_run(*more, code=0):
        command = ["install", "--from", "tree", "--python", user.python, "--arch", "8.6", "--dry-run"]
        return torchmatrix(*command, *more, cwd=tmp_path, code=code)

    assert dry_run().out.startswith("would build knn for cu124-torch2.6.0")
    (tmp_path / "tree/tools/setup.py").write_text("CUDAExtension")
    assert dry_run().out.startswith("would build knn, tools for")
    assert "would build tools, knn" in dry_run("--subdirectory", "./tools/", "--subdirectory", "ops/knn").out


def test_an_extension_of_the_same_tree_that_the_build_needs_comes_too(user):
    command = ["install", "--from", PROJECTS / "siblings", "--subdirectory", "ops", "--arch", "8.6", "--dry-run"]
    ran = torchmatrix(*command, "--python", user.python, "--json")
    assert ran.json["built"]["packages"] == ["siblings-core", "siblings-ops"]


def test_a_pin_on_a_release_for_older_pythons_gives_way_and_any_other_pin_holds(user, tmp_path):
    old = tiny_wheel(tmp_path / "simple", "frames", "1.0")
    old.rename(old.with_name("frames-1.0-cp37-cp37m-manylinux1_x86_64.whl"))
    old.with_name("frames-1.0.tar.gz").touch()
    tiny_wheel(tmp_path / "simple", "frames", "2.0")
    needs = [Requirement("frames==1.0"), Requirement("wheel==1")]
    plan = plan_requirements(probe_interpreter(user.python), "old", needs, lift_pins=True)
    assert {change.name: change.new for change in plan.dependencies} == {"frames": "2.0", "wheel": "1"}
    assert plan.warnings == ["old asks for frames==1.0, and gets a release that has a wheel for this Python"]


def test_a_package_moves_rather_than_force_a_release_that_has_no_wheel(user, tmp_path):
    tiny_wheel(tmp_path / "simple", "jit", "2.0", "numpy>=1.25")
    with tarfile.open(tmp_path / "simple/jit/jit-1.0.tar.gz", "w:gz") as sdist:
        (tmp_path / "PKG-INFO").write_text("Metadata-Version: 2.2\nName: jit\nVersion: 1.0\n")
        sdist.add(tmp_path / "PKG-INFO", "jit-1.0/PKG-INFO")
    assert install(user, "jit") == {"jit": "2.0", "numpy": "1.26"}


def test_a_package_that_asks_for_a_gpu_on_import_installs_where_there_is_none(user, capsys):
    asks = "raise RuntimeError('Found no NVIDIA driver on your system.')"
    wheel = tiny_wheel(user.root.parent, "ext", "1.0", files={"ext/__init__.py": asks})
    without_gpu = replace(probe_interpreter(user.python), gpus=[])
    assert Installation(without_gpu, Progress(live=False, verbose=False)).install([wheel]).modules == []
    assert "`import ext` needs a GPU, and there is none here" in capsys.readouterr().err
