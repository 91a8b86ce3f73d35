import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.inside.compiler.mend.archs import Request, decide, gencode_flags, read_request
from torchmatrix.inside.shared.targets import in_order, number

KNOWN = {50, 52, 60, 61, 70, 75, 80, 86, 89, 90}
PLANNED = ["sm_61", "sm_80", "sm_90", "compute_90"]


def code_for(numbers):
    return in_order([*(f"sm_{each}" for each in numbers), f"compute_{max(numbers)}"])


plans = st.sets(st.sampled_from(sorted(KNOWN)), min_size=1).map(code_for)
requests = st.sets(st.sampled_from([30, 35, *sorted(KNOWN), 120]), min_size=1).map(code_for)


def decided(flags, planned=PLANNED, *, named=False, keep=False):
    return decide(read_request(flags.split())[0], planned, named=named, keep=keep, known=KNOWN)


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ("-arch=sm_70", "sm_70 compute_70"),
        ("--gpu-architecture sm_52 -arch sm_70", "sm_70 compute_70"),
        ("-arch=compute_70", "compute_70"),
        ("-arch compute_70 -code sm_70,sm_75", "sm_70 sm_75"),
        ("-gencode arch=compute_80,code=[sm_80,compute_80]", "sm_80 compute_80"),
        ('--generate-code=arch=compute_80,code="sm_86,compute_80"', "compute_80 sm_86"),
        ("-arch=sm_90a", "sm_90a compute_90 compute_90a"),
        ("-gencode arch=compute_100f,code=sm_103", "sm_103f"),
        ("-arch=native", ""),
        ("-Xptxas -arch=sm_70 -I/home/research/include", ""),
    ],
)
def test_every_spelling_of_a_target_is_read(flags, targets):
    assert read_request(flags.split())[0].targets == targets.split()


@given(requests, st.lists(st.sampled_from(["-O3", "-c", "k.cu", "-DARCH=sm_70", "-march=native", "-Iarch"])))
def test_the_flags_written_for_targets_read_back_as_them_and_the_rest_is_untouched(targets, others):
    request, rest = read_request([*others[:2], *gencode_flags(targets), *others[2:]])
    assert (request.targets, rest) == (targets, others)


@pytest.mark.parametrize("flags", ["", "-arch=native", "-arch=all-major", "-arch=sm_35", "-arch=sm_52"])
def test_no_arch_or_an_old_one_becomes_the_plan(flags):
    decision = decided(flags)
    assert decision.targets == PLANNED
    assert "sm_61 sm_80 sm_90 compute_90" in decision.note


@pytest.mark.parametrize(
    "flags",
    [
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a",
        "-gencode arch=compute_100f,code=sm_100f",
        "-gencode arch=compute_80,code=lto_80",
        "-dlto -arch=sm_80",
        "-arch=compute_60 -code=sm_70",
    ],
)
def test_a_deliberate_choice_stays(flags):
    decision = decided(flags, named=True)
    assert (decision.targets, decision.overruled) == (read_request(flags.split())[0].targets, False)


def test_a_kept_choice_loses_only_what_this_nvcc_cannot_compile():
    decision = decided("-gencode arch=compute_35,code=sm_35 -gencode arch=compute_70,code=sm_70", keep=True)
    assert decision.targets == ["sm_70"]
    assert "without sm_35" in decision.note


def test_a_card_that_a_dropped_arch_served_gets_the_projects_own():
    assert decided("-arch=sm_86").targets == ["sm_86", "sm_90", "compute_90"]


def test_a_project_above_every_planned_arch_is_refused_even_in_the_same_family():
    assert "sm_86 and up" in decided("-arch=sm_86", ["sm_80", "compute_80"]).refusal


@given(requests, plans)
def test_the_projects_lowest_arch_is_never_undercut_and_no_planned_arch_above_it_is_lost(asked, planned):
    decision = decide(Request(asked), planned, named=False, keep=False, known=KNOWN)
    floor = number(asked[0])
    above = {target for target in planned if number(target) >= floor}
    assert all(number(target) >= floor for target in decision.targets)
    assert above <= set(decision.targets)
    assert bool(decision.refusal) == (not above)
    assert bool(decision.note) == (asked != planned)
    assert any(target.startswith("compute") for target in decision.targets)


@given(requests, plans)
def test_archs_named_on_a_combination_are_built_exactly(asked, planned):
    assert decide(Request(asked), planned, named=True, keep=False, known=KNOWN).targets == planned


@given(requests, plans)
def test_keeping_never_overrules_so_a_build_starts_again_only_once(asked, planned):
    assert not decide(Request(asked), planned, named=False, keep=True, known=KNOWN).overruled
