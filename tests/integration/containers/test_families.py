"""What a build needs of each family of image, both in `torchmatrix shell` and in a plain `docker run`."""

import subprocess

import pytest

from support.compilers import newest_glibc
from support.projects import copy_project, edit
from support.standins import CUDA_10, DISTRIBUTION, NEW_CONDA, OLD_CONDA, stand_in
from support.tool import COMMAND, torchmatrix

pytestmark = [pytest.mark.containers, pytest.mark.xdist_group("stand-in")]

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
extension = CUDAExtension("probe", ["probe.cpp"], libraries={libraries})
setup(name="probe", ext_modules=[extension], cmdclass={{"build_ext": BuildExtension}})
"""
MODULE = """
#include <Python.h>
{code}
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "probe", nullptr, -1}};
PyMODINIT_FUNC PyInit_probe() {{
  PyObject* made = PyModule_Create(&module);
  PyModule_AddIntConstant(made, "answer", answer());
  return made;
}}
"""


@pytest.fixture(
    scope="module",
    params=[NEW_CONDA, *(pytest.param(kind, marks=pytest.mark.long) for kind in (CUDA_10, OLD_CONDA, DISTRIBUTION))],
    ids=lambda kind: kind.name,
)
def family(request, tmp_path_factory, docker):
    """The options that choose its combination, and the image that the tool made of the stand-in."""
    kind, project = request.param, copy_project(tmp_path_factory.mktemp("family"))
    if kind is not NEW_CONDA:
        edit(project / "matrix.yaml", 'cuda: "12.4", torch: "2.6.0"', kind.entry)
        edit(project / "matrix.yaml", "sm_61, sm_86", "sm_75")
    options = ["-m", project, "--engine", "docker", "--base-image", stand_in("docker", kind)]
    waiting = [*COMMAND, "shell", *options, "--", "sh", "-c", "echo ready && cat"]
    with subprocess.Popen(waiting, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == b"ready\n"
        return options, docker("ps", "--filter", f"volume={project}", "--format", "{{.Image}}")


@pytest.fixture(params=["shell", "docker-run"])
def run(request, family, docker, tmp_path):
    """Runs a script in the test's folder, and returns what it printed."""
    options, image = family
    if request.param == "shell":
        return lambda script: torchmatrix("shell", *options, "--", "sh", "-ec", script, cwd=tmp_path).out.strip()
    flags = ["--rm", "--network=none", "-v", f"{tmp_path}:/project", "-w", "/project"]
    return lambda script: docker("run", *flags, image, "sh", "-ec", script)


def answer_of(run, folder, code, libraries=()):
    """Builds a module as setuptools does with this Python's own flags, and imports it."""
    (folder / "setup.py").write_text(SETUP.format(libraries=list(libraries)))
    (folder / "probe.cpp").write_text(MODULE.format(code=code))
    return int(run("python setup.py build_ext -i >&2; python -c 'import torch, probe; print(probe.answer)'"))


def test_a_module_links_against_the_sysroots_glibc(run, tmp_path):
    code = """
        #include <cmath>
        #include <memory>
        std::shared_ptr<double> base = std::make_shared<double>(2);
        long answer() { auto copy = base; return std::pow(*copy, *base + 1); }
    """
    assert answer_of(run, tmp_path, code) == 8
    assert newest_glibc(next(tmp_path.glob("probe*.so"))) <= 17


def test_cublas_cudnn_and_nccl_are_found(run, tmp_path):
    code = """
        #include <cublas_v2.h>
        #include <cudnn.h>
        #include <nccl.h>
        // cuDNN is only linked, since the stand-ins leave out the large libraries that it would open.
        auto cudnn = cudnnGetVersion;
        long answer() {
          int cublas = 0, nccl = 0;
          cublasGetProperty(MAJOR_VERSION, &cublas);
          ncclGetVersion(&nccl);
          return cublas >= 10 && nccl == NCCL_VERSION_CODE;
        }
    """
    assert answer_of(run, tmp_path, code, ["cublas", "cudnn", "nccl"]) == 1


@pytest.mark.long
def test_torchs_cuda_context_header_compiles(run, tmp_path):
    code = "#include <ATen/cuda/CUDAContext.h>\nlong answer() { return at::cuda::getNumGPUs() + 5; }"
    assert answer_of(run, tmp_path, code) == 5


def test_make_and_git_work(run, tmp_path):
    (tmp_path / "Makefile").write_text("all: program\n\t./program && git init -q /tmp/repository && echo done\n")
    (tmp_path / "program.c").write_text("int main() { return 0; }\n")
    assert run("make --silent") == "done"


@pytest.mark.long
@pytest.mark.parametrize("family", [CUDA_10], indirect=True, ids=["cuda-10"])
@pytest.mark.parametrize("run", ["docker-run"], indirect=True)
def test_an_old_torch_from_pip_supplies_the_runtime_under_its_private_name(run, tmp_path):
    code = "#include <cuda_runtime_api.h>\nlong answer() { return cudaGetErrorName(cudaSuccess)[0]; }"
    assert answer_of(run, tmp_path, code) == ord("c")
    without_toolkit = "rm -r /usr/local/cuda-10.2 && python -c 'import {}; print(probe.answer)' 2>&1 || true"
    assert run(without_toolkit.format("torch, probe")) == str(ord("c"))
    as_in_a_wheel = "export LD_LIBRARY_PATH=/opt/conda/lib/python3.7/site-packages/torch/lib; "
    assert "libcudart.so.10.2: cannot open" in run(as_in_a_wheel + without_toolkit.format("probe"))
