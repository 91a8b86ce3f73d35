"""One run of cicc serves neighbouring archs where their texts are the same, and changes no kernel."""

import pytest

from support.compilers import Workspace
from support.projects import PROJECTS
from torchmatrix.inside.compiler.cached.shared_ptx import AMPERE, CHECKED_TOOLKITS, VOLTA
from torchmatrix.wheels.kernels import binary_code, code_differences

VARIED = (PROJECTS / "varied/kernels.cu").read_text()
WITH_TORCH = """#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

template <class T> __global__ void squash(at::PackedTensorAccessor32<T, 1> x) {
  const int index = __shfl_xor_sync(~0u, threadIdx.x, 1);
  x[index] = tanh(double(x[index] * x[0]));
}
void launch(const at::Tensor& x) {
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "squash", [&] {
    squash<<<1, 32>>>(x.packed_accessor32<scalar_t, 1>());
  });
}
"""


def runs_of_cicc(folder, source, *flags, group=AMPERE, **options):
    archs = [*(f"sm_{arch}" for arch in group), f"compute_{group[-1]}"]
    plain, fast = (
        Workspace(folder / name, {"k.cu": source}, archs=archs, plain=name == "plain", **options)
        for name in ("plain", "fast")
    )
    for each in (plain, fast):
        each.compile("k.cu", *flags)
    kernels = [binary_code(each.object_file, "out.o") for each in (plain, fast)]
    assert {target for _, target, _ in kernels[0]} == set(archs) and code_differences(*kernels) == []
    return fast.made(".ptx")


def test_an_arch_whose_text_differs_gets_its_own_run(tmp_path):
    assert runs_of_cicc(tmp_path, "__global__ void k(int* out) {\n#if __CUDA_ARCH__ == 860\n*out = 1;\n#endif\n}") == 2


def test_volta_and_turing_share_a_run_on_torchs_own_headers(tmp_path):
    assert runs_of_cicc(tmp_path, WITH_TORCH, "--expt-relaxed-constexpr", group=VOLTA, library=None) == 1


@pytest.mark.long
@pytest.mark.parametrize(("flags", "runs"), [([], 1), (["--use_fast_math"], 2)], ids=["plain", "fast maths"])
@pytest.mark.parametrize("cuda", [each for each in CHECKED_TOOLKITS if each.startswith("12.")])
def test_volta_and_turing_in_each_toolkit_that_has_both(cuda, flags, runs, tmp_path):
    # The two have different tensor cores, and so different texts. Only a file with torch's headers is pruned.
    source = "#define WITHOUT_TENSOR_CORES\n#include <ATen/library.h>\n" + VARIED
    assert runs_of_cicc(tmp_path, source, *flags, cuda=cuda, group=VOLTA) == runs


@pytest.mark.long
@pytest.mark.parametrize(
    "flags", [[], ["--use_fast_math", "-lineinfo", "--maxrregcount=48"]], ids=["plain", "fast maths"]
)
@pytest.mark.parametrize("cuda", CHECKED_TOOLKITS)
def test_each_toolkit_that_is_listed(cuda, flags, tmp_path):
    assert runs_of_cicc(tmp_path, VARIED, *flags, cuda=cuda) == 1
