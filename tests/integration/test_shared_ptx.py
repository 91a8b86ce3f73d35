"""One run of cicc serves neighbouring archs where their texts are the same, and changes no kernel."""

import re
from pathlib import Path

import pytest

from support.compilers import Workspace, layout_for
from support.projects import PROJECTS
from torchmatrix.inside.compiler.cached.shared_ptx import AMPERE, CHECKED_TOOLKITS, DIFFER_WITHIN, VOLTA
from torchmatrix.wheels.kernels import binary_code, code_differences

VARIED = (PROJECTS / "varied/kernels.cu").read_text()
FLAGS = {"plain": [], "fast maths": ["--use_fast_math", "-lineinfo", "--maxrregcount=48"]}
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


def built_in_functions(cuda):
    """A kernel for each function that this toolkit's cicc has built in, and that takes numbers or their addresses."""
    include = Path(layout_for(cuda).cuda_home, "include")
    headers = sorted([*include.glob("crt/*_functions.h"), *include.glob("*_atomic_functions.h*")])
    number = r"(?:void|float|double|(?:const |unsigned |long )*(?:int|float|double|long))"
    declaration = rf"__device_builtin__ .*?\b({number}) +(?:__cdecl +)?(\w+)\(((?:{number} \*?\w+(?:, )?)+)\)"
    kernels = {}
    for result, name, given in re.findall(declaration, "".join(header.read_text() for header in headers)):
        call = "{}({})".format(name, ", ".join(re.findall(r"(\w+)(?:,|$)", given)))
        # Those with these prefixes are for other platforms or older archs.
        if not re.match(r"_[a-z]|__(is|sign|fin|pm|prof|any|all)", name):
            body = f"#ifdef __CUDA_ARCH__\n{'*out = ' * (result != 'void')}{call};\n#endif"
            kernels[name] = f"__global__ void k_{name}({result}* out, {given}) {{\n{body}\n}}"
    assert len(kernels) > 350
    return kernels


def test_an_arch_whose_text_differs_gets_its_own_run(tmp_path):
    assert runs_of_cicc(tmp_path, "__global__ void k(int* out) {\n#if __CUDA_ARCH__ == 860\n*out = 1;\n#endif\n}") == 2


def test_volta_and_turing_share_a_run_on_torchs_own_headers(tmp_path):
    assert runs_of_cicc(tmp_path, WITH_TORCH, "--expt-relaxed-constexpr", group=VOLTA, library=None) == 1


def test_a_function_that_asks_for_the_arch_is_compiled_for_each_even_if_one_is_cached(tmp_path):
    source = "__global__ void k(float* out) { *out = sinpi(*out); }"
    assert runs_of_cicc(tmp_path, source) == 3
    one = Workspace(tmp_path / "one", {"k.cu": source}, archs=["sm_80", "sm_90"])
    one.compile("k.cu")
    more = Workspace(tmp_path / "more", {"k.cu": source}, archs=["sm_80", "sm_86", "sm_90"]).inherit(one)
    more.compile("k.cu")
    assert more.made(".ptx") == 1


@pytest.mark.long
@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
@pytest.mark.parametrize(
    ("cuda", "group"),
    [(cuda, group) for cuda in CHECKED_TOOLKITS for group in DIFFER_WITHIN if group == AMPERE or cuda < "13"],
    ids=str,
)
def test_each_toolkit_that_is_listed(cuda, group, flags, tmp_path):
    """Only a file with torch's headers is pruned, which Volta and Turing need. They have different tensor cores."""
    start = "#define WITHOUT_TENSOR_CORES\n#include <ATen/library.h>\n" * (group == VOLTA)
    kernels = built_in_functions(cuda)
    differing = [kernels.pop(name) for name in list(kernels) if any(map(name.__contains__, DIFFER_WITHIN[group]))]
    options = {"cuda": cuda, "group": group}
    assert runs_of_cicc(tmp_path / "alike", start + VARIED + "\n".join(kernels.values()), *flags, **options) == 1
    assert runs_of_cicc(tmp_path / "differing", start + "\n".join(differing), *flags, **options) == len(group)
