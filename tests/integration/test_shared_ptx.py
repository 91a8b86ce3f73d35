"""One run of cicc serves sm_80, sm_86 and sm_89 where their texts are the same, and changes no kernel."""

import pytest

from support.compilers import Workspace
from support.projects import PROJECTS
from torchmatrix.inside.compiler.cached.shared_ptx import ALIKE, CHECKED_TOOLKITS
from torchmatrix.wheels.kernels import binary_code, code_differences

ARCHS = [*(f"sm_{arch}" for arch in ALIKE), f"compute_{ALIKE[-1]}"]
VARIED = (PROJECTS / "varied/kernels.cu").read_text()


def runs_of_cicc(folder, source, *flags, cuda="12.4"):
    plain, fast = (
        Workspace(folder / name, {"k.cu": source}, archs=ARCHS, plain=name == "plain", cuda=cuda)
        for name in ("plain", "fast")
    )
    for each in (plain, fast):
        each.compile("k.cu", *flags)
    kernels = [binary_code(each.object_file, "out.o") for each in (plain, fast)]
    assert {target for _, target, _ in kernels[0]} == set(ARCHS) and code_differences(*kernels) == []
    return fast.made(".ptx")


def test_an_arch_whose_text_differs_gets_its_own_run(tmp_path):
    assert runs_of_cicc(tmp_path, "__global__ void k(int* out) {\n#if __CUDA_ARCH__ == 860\n*out = 1;\n#endif\n}") == 2


@pytest.mark.long
@pytest.mark.parametrize(
    "flags", [[], ["--use_fast_math", "-lineinfo", "--maxrregcount=48"]], ids=["plain", "fast maths"]
)
@pytest.mark.parametrize("cuda", CHECKED_TOOLKITS)
def test_each_toolkit_that_is_listed(cuda, flags, tmp_path):
    assert runs_of_cicc(tmp_path, VARIED, *flags, cuda=cuda) == 1
