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
    ("kernel", "requires", "expected"),
    [
        ("// AT_DISPATCH_FLOATING_TYPES(x.type(), ...)", "torch>=1.1", "cu124-torch2.6.0"),
        ("AT_DISPATCH_FLOATING_TYPES(\n  x.type(), ...)", "torch", "cu124-torch2.5.1"),
        ('AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, all.at(0).type(), "k", ...)', "torch", "cu124-torch2.5.1"),
        ('AT_DISPATCH_FLOATING_TYPES(x.type().scalarType(), "k", f(x.type(), 1))', "torch", "cu124-torch2.6.0"),
        ("#include <THC/THCAtomics.cuh>", "torch", "cu124-torch2.6.0"),
        ("#include <THC/THCGeneral.h>", "torch", "cu113-torch1.10.0"),
        ("#include <THC/THC.h>\n#include <THC/THCBlas.h>", "torch", "cu110-torch1.7.1"),
        ("#include <THC/THC.h>", "torch", "cu113-torch1.10.0"),
        ("texture<float, 2> image;", "torch", "cu118-torch2.6.0"),
        ("#if CUDART_VERSION < 12000\ntexture<float, 2> image;\n#endif", "torch", "cu124-torch2.6.0"),
        ("", "torch>=2.8", "cu128-torch2.8.0"),
        ("", "torch==0.4.1", "cu124-torch2.6.0"),
    ],
)
def test_the_torch_is_one_that_the_sources_can_be_built_against(tmp_path, kernel, requires, expected):
    matrix, _ = started(tmp_path, {"setup.py": cuda_setup("ops", f"install_requires=['{requires}']"), "k.cu": kernel})
    assert [combination.id.rpartition("-")[0] for combination in matrix.combinations] == [expected]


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
        (cuda_setup("ops", "install_requires=open('requirements.txt').readlines()"), "torch 1.7.1 takes CUDA 11.0"),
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


def test_a_call_that_no_image_has_is_said_to_need_a_patch(tmp_path):
    files = {"setup.py": cuda_setup("ops"), "k.cu": "auto stream = THCState_getCurrentStream(state);"}
    assert "k.cu uses THCState_getCurrentStream" in started(tmp_path, files)[1]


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
