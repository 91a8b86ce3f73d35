from types import SimpleNamespace

import pytest

from support.repositories import write_files
from support.tool import torchmatrix
from torchmatrix.errors import BadInput
from torchmatrix.generate.init import start
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.pipeline.project import open_project


def cuda_setup(name, more=""):
    return f"setup(name='{name}', ext_modules=[CUDAExtension('{name}', ['k.cu'])], {more})"


def started(folder, files):
    """The matrix as `build` would open it, and the warnings."""
    warnings = start(write_files(folder, files)).warnings
    matrix = read_matrix(folder)
    assert (open_project(matrix).packages != (), matrix.warnings) == (True, ())
    return matrix, "\n".join(warnings)


def test_every_cuda_package_is_found_and_nothing_else(tmp_path):
    folders = ["lib/chamfer é, 3D", "null", "third_party/pointnet2"]
    files = {f"{folder}/setup.py": cuda_setup(f"ops{index}") for index, folder in enumerate(folders)}
    files |= {"setup.py": "setup(name='pure')", "tools/pyproject.toml": "[tool.black]"}
    files |= {f"{folder}/setup.py": cuda_setup(folder[-3:]) for folder in ("examples/a", "null/third_party/cub")}
    files |= {"old/setup.py": cuda_setup("ops0")}
    matrix, warnings = started(tmp_path, files)
    assert list(matrix.settings.subdirectory) == folders
    assert "old was left out" in warnings


def test_tests_and_what_they_need_are_found(tmp_path):
    files = {
        "setup.py": cuda_setup("ops", "install_requires=['numba'], extras_require={'test': ['mock>=4', 'torch']}"),
        "requirements-test.txt": "-r other.txt\npytest-cov  # coverage\n",
        "conftest.py": "",
        "tests/test_ops.py": "import os, torch, ops, scipy, numba, cv2, reference\ndef test_it(): ...",
        "tests/reference.py": "",
        "test.py": "evaluate_the_model()",
    }
    matrix, warnings = started(tmp_path, files)
    test = matrix.settings.test
    assert (test.command, test.sources) == ("pytest tests", ("tests", "conftest.py"))
    assert test.requires == ("pytest", "mock>=4", "pytest-cov", "scipy")
    assert "the tests import cv2:" in warnings


def test_tests_at_the_top_count_only_if_they_use_a_package(tmp_path):
    files = {"ext/setup.py": cuda_setup("ops"), "ext/test_a.py": "def test_a(): ..."}
    files |= {"tests/test_b.py": "import ops\ndef test_b(): ...", "test_model.py": "import model\ndef test_c(): ..."}
    assert started(tmp_path, files)[0].settings.test.sources == ("ext/test_a.py", "tests")


@pytest.mark.parametrize(
    ("installed", "requires", "expected", "warning"),
    [
        (None, "torch>=1.1", "cu130-torch2.14.1", ""),
        (None, "torch==1.7.1", "cu130-torch2.14.1", "asks for torch==1.7.1, and is built for 2.14.1 all the same"),
        (("2.8.0+cu128", "12.8"), "torch<2", "cu128-torch2.8.0-py313", "all the same"),
        (("2.8.0+cu128", "12.8"), "torch>=2.10", "cu130-torch2.14.1", "chosen over the installed 2.8.0"),
        (("2.8.0+cpu", None), "torch", "cu130-torch2.14.1", ""),
        (("9.1.0a0+git1", "13.0"), "torch", "cu130-torch2.14.1", "no known release"),
        (("2.16.0+cu132", "13.2"), "torch", "cu132-torch2.16.0-py313", ""),
        (None, "torch>=2.16", "cu132-torch2.16.0", ""),
        (("2.8.0+cu128", "12.8"), "torch>=2.16", "cu132-torch2.16.0", "2.16.0 was chosen over the installed 2.8.0"),
    ],
)
def test_the_torch_is_the_installed_or_a_current_one_however_old_the_code(
    tmp_path, installed, requires, expected, warning
):
    kernel = "#include <THC/THC.h>\ntexture<float, 2> image;"
    write_files(tmp_path, {"setup.py": cuda_setup("ops", f"install_requires=['{requires}']"), "k.cu": kernel})
    torch, cuda = installed or (None, None)
    release = torch and torch.split("+")[0]
    python = SimpleNamespace(torch=torch, torch_release=release, cuda_release=cuda, python="3.13")
    warnings = start(tmp_path, python).warnings
    (combination,) = read_matrix(tmp_path / "matrix.yaml").combinations
    assert combination.id.startswith(expected) and "sm_120" in map(str, combination.code.sass)
    assert len(warnings) == bool(warning) and warning in "".join(warnings)


def test_a_system_library_that_is_always_included_goes_into_apt(tmp_path):
    kernel = "#ifdef WITH_MPI\n#include <mpi.h>\n#else\n#include <Eigen/Dense>\n#endif\n#include <glm/glm.hpp>"
    matrix, _ = started(tmp_path, {"setup.py": cuda_setup("ops"), "k.cu": kernel, "third_party/glm/glm.hpp": ""})
    assert matrix.settings.build.apt == ("libeigen3-dev",)


def test_unguarded_bfloat16_raises_the_lowest_arch_and_switches_are_set(tmp_path):
    script = "getenv('OPS_FORCE_BUILD', 'NO') == 'YES'\nenviron['TCNN_CUDA_ARCHITECTURES']\n" + cuda_setup("ops")
    matrix, _ = started(tmp_path, {"setup.py": script, "k.cu": "__nv_bfloat16 x;"})
    assert str(matrix.combinations[0].code.sass[0]) == "sm_80"
    assert matrix.settings.build.env == {"OPS_FORCE_BUILD": "YES", "TCNN_CUDA_ARCHITECTURES": "{archs.numbers}"}


def test_switches_that_turn_the_cuda_part_on_are_set(tmp_path):
    script = (
        "os.getenv('MMCV_WITH_OPS', '0') == '0'\nos.environ.get('USE_CUDA') == 'ON'\nos.getenv('NO_CUDA_EXT')\n"
        "'--cuda_ext' in sys.argv\n'--cpu_only' in sys.argv\n"
    )
    build = started(tmp_path, {"setup.py": script + cuda_setup("ops")})[0].settings.build
    assert (build.env, build.setup_args) == ({"MMCV_WITH_OPS": "1", "USE_CUDA": "ON"}, ("--cuda_ext",))


def test_what_only_looks_like_a_cuda_package_or_a_test_is_left_out(tmp_path):
    files = {
        "ops/setup.py": cuda_setup("ops"),
        "ops/test.py": "def test(model, loader): ...",
        "cpu/setup.py": "from a import CppExtension, CUDAExtension\nsetup(ext_modules=[CppExtension('b', ['b.cpp'])])",
        "lib/setup.py": "# nvcc = find('nvcc')\nsetup(ext_modules=[Extension('bbox', ['bbox.pyx'])])",
        "lib/nms/k.cu": "",
        "lib/nms/build.py": "from torch.utils.ffi import create_extension\ncreate_extension('_ext.nms', [], [])",
        "template/pyproject.toml": "name = {{ name }}",
    }
    matrix, warnings = started(tmp_path, files)
    assert (matrix.settings.subdirectory, matrix.settings.test.command) == (("lib/nms", "ops"), "")
    assert not warnings


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("print 'building'\n" + cuda_setup("ops"), "setup.py cannot be read as Python 3"),
        (cuda_setup("ops", "install_requires=['torch or numpy']"), "'torch or numpy' in `install_requires`"),
        (cuda_setup("ops", "install_requires=open('requirements.txt').readlines()"), "asks for torch==1.7.1"),
    ],
)
def test_what_will_stop_the_build_is_said_at_once(tmp_path, script, warning):
    assert warning in started(tmp_path, {"setup.py": script, "requirements.txt": "torch==1.7.1"})[1]


@pytest.mark.parametrize(
    ("files", "fix"),
    [
        ({".gitignore": "lib/", "lib/ops/setup.py": cuda_setup("ops")}, "ignore rule hides lib/ops/setup.py"),
        ({".gitmodules": "path = ops", "ops/.gitignore": "*"}, "git submodule update"),
    ],
)
def test_a_tree_with_nothing_to_build_is_told_the_next_step(tmp_path, files, fix):
    with pytest.raises(BadInput, match=fix):
        start(write_files(tmp_path, files))


def test_a_package_that_reaches_above_its_folder_gets_the_whole_repository(tmp_path):
    write_files(tmp_path, {".git/HEAD": "", "src/k.cu": ""})
    settings = started(tmp_path / "bindings/torch", {"setup.py": "CUDAExtension('a', ['../../src/k.cu'])"})[0].settings
    assert (str(settings.project), settings.subdirectory) == ("../..", ("bindings/torch",))


def test_nothing_is_overwritten(tmp_path):
    write_files(tmp_path, {"setup.py": cuda_setup("ops"), "noxfile.py": "mine"})
    ran = torchmatrix("init", "--json", cwd=tmp_path)
    assert (ran.json["written"], ran.json["packages"]) == (["matrix.yaml"], [{"name": "ops", "subdirectory": "."}])
    assert "noxfile.py was left alone" in ran.err
    (tmp_path / "matrix.yaml").write_text("edited")
    assert "exists already" in torchmatrix("init", tmp_path, code=2).err
    assert [(tmp_path / name).read_text() for name in ("matrix.yaml", "noxfile.py")] == ["edited", "mine"]


def test_a_folder_with_no_extension_gets_no_files(tmp_path):
    with pytest.raises(BadInput, match="compiles CUDA"):
        start(write_files(tmp_path, {"setup.py": "setup(name='pure')"}))
    assert [path.name for path in tmp_path.iterdir()] == ["setup.py"]
