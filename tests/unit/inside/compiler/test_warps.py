import pytest

from torchmatrix.inside.compiler.mend.archs import Decision
from torchmatrix.inside.compiler.mend.warps import in_lockstep, reliance

VOLATILE = "__shared__ float all[64];\nvolatile float* v = all;"
UNROLLED = VOLATILE + "\nv[i] += v[i + 2];\nv[i] += v[i + 1];\n__syncthreads();"
LOOP = "void sum(volatile float s[]) {\nfor (int n = 16; n; n /= 2) { s[i] = s[i] + s[i + n]; %s }\n}"


@pytest.mark.parametrize(
    ("code", "asked", "line"),
    [
        (VOLATILE, ["sm_52"], 2),
        ("\nint a = __shfl_xor (b, 1);", ["sm_52"], 2),
        (UNROLLED, ["sm_52"], 3),
        (UNROLLED, [], 3),
        (LOOP % "", [], 2),
    ],
)
def test_code_that_relies_on_lockstep_is_found_with_its_line(code, asked, line):
    assert reliance({"a.cu": "", "b.cuh": code}, asked, is_own_choice=bool(asked)) == ("b.cuh", line)


@pytest.mark.parametrize(
    ("code", "asked"),
    [
        ("", ["sm_52"]),
        (UNROLLED + "__syncwarp();", ["sm_52"]),
        ('__shared__ int a; asm volatile ("");', ["sm_52"]),
        (UNROLLED, ["sm_52", "sm_70"]),
        (VOLATILE, []),
        (LOOP % "step(); __syncthreads();", []),
    ],
)
def test_any_other_code_gets_each_archs_own(code, asked):
    assert reliance({"a.cu": code}, asked, is_own_choice=bool(asked)) == ("", 0)


@pytest.mark.parametrize(
    ("planned", "known", "flags"),
    [
        (
            ["sm_52", "sm_86", "compute_86"],
            (52, 61, 70, 86),
            ["compute_52,code=sm_52", "compute_61,code=compute_61", "compute_61,code=sm_86"],
        ),
        (["sm_86", "compute_86"], (75, 86), ["compute_75,code=compute_75", "compute_75,code=sm_86"]),
    ],
)
def test_new_archs_are_made_from_pascal_or_from_the_oldest_that_is_left(planned, known, flags):
    decision = in_lockstep(Decision(planned), ["sm_52"], known)
    assert [flag.removeprefix("-gencode=arch=") for flag in decision.flags] == flags


def test_an_arch_with_features_of_its_own_cannot_be_made_so():
    assert in_lockstep(Decision(["sm_90a"]), [], (75, 90)) is None
