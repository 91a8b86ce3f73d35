import pytest

from torchmatrix.inside.compiler.call.command import Command
from torchmatrix.inside.compiler.mend.archs import decide, read_request
from torchmatrix.inside.compiler.mend.warps import keep_in_step

PLANNED = ["sm_52", "sm_86", "compute_86"]
REDUCTION = "__shared__ float all[64]; volatile float* v = all;"


@pytest.fixture
def decided(tmp_path):
    def decided(header, arch="sm_52", known=(52, 61, 70, 86), planned=PLANNED):
        (tmp_path / "own.cuh").write_text(header)
        (tmp_path / "k.cu").write_text('#include <torch/types.h>\n#include "own.cuh"\n')
        command = Command("nvcc", [f"-arch={arch}", "-c", str(tmp_path / "k.cu")])
        request = read_request(command.arguments)[0]
        return keep_in_step(command, request, decide(request, planned, named=False, keep=False, known=known), known)

    return decided


@pytest.mark.parametrize("header", [REDUCTION, "int a = __shfl_xor (b, 1);", "__ballot(a); // not __ballot_sync"])
def test_new_archs_are_made_from_pascals_code_for_a_kernel_that_relies_on_its_warp(decided, header):
    assert [flag.removeprefix("-gencode=arch=") for flag in decided(header).flags] == [
        "compute_52,code=sm_52",
        "compute_61,code=compute_61",
        "compute_61,code=sm_86",
    ]


@pytest.mark.parametrize(
    ("header", "arch"),
    [
        ("", "sm_52"),
        (REDUCTION + "__syncwarp();", "sm_52"),
        ('__shared__ int a; asm volatile ("");', "sm_52"),
        (REDUCTION, "sm_70"),
        (REDUCTION, "native"),
    ],
)
def test_any_other_file_gets_each_archs_own_code(decided, header, arch):
    decision = decided(header, arch)
    assert "-gencode=arch=compute_86,code=sm_86" in decision.flags and not decision.warning


def test_a_toolkit_without_pascal_gives_a_warning(decided):
    decision = decided(REDUCTION, known=(75, 86), planned=PLANNED[1:])
    assert (decision.targets, decision.virtual) == (PLANNED[1:], 0) and "may race" in decision.warning
