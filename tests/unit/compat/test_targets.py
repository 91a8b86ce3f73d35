import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch, GpuCode, names
from torchmatrix.compat.compilers import choose_gcc, gcc_range
from torchmatrix.compat.spelling import read_archs
from torchmatrix.compat.targets import choose_targets, default_wish, nearest_possible, obstacle

builds = st.sampled_from(list(facts.builds().values()))
known_archs = st.sampled_from(sorted({arch for toolkit in facts.toolkits().values() for arch in toolkit.archs}))


@pytest.mark.parametrize(
    ("code", "gpu", "runs"),
    [
        ("8.0", "8.9", True),
        ("8.6", "8.0", False),
        ("8.6", "9.0", False),
        ("8.6+PTX", "12.0", True),
        ("8.6+PTX", "8.0", False),
        ("9.0a+PTX", "10.0", False),
        ("10.0a", "10.3", False),
        ("10.0f+PTX", "10.3", True),
        ("10.0f+PTX", "12.0", False),
    ],
)
def test_which_code_runs_on_which_gpu(code, gpu, runs):
    assert read_archs(code).runs_on(Arch.parse(gpu)) is runs


@given(builds, st.sets(known_archs, min_size=1))
def test_each_wished_arch_is_kept_or_dropped_and_what_is_kept_compiles_and_runs(build, wish):
    targets = choose_targets(GpuCode.of(wish), build.cuda, build.torch)
    kept = targets.code.sass
    assert sorted([*kept, *dict(targets.dropped)]) == sorted(wish)
    assert set(kept) <= set(facts.toolkits()[build.cuda].archs)
    assert not build.code or all(map(build.code.runs_on, kept))
    if any(not arch.suffix for arch in kept):
        assert targets.code.runs_on(Arch(99, 0))


@given(builds, known_archs)
def test_the_nearest_arch_that_is_offered_is_possible(build, arch):
    assert obstacle(nearest_possible(arch, build.cuda, build.torch), build.cuda, build.torch) is None


def test_an_unknown_fact_restricts_nothing():
    assert names(choose_targets(read_archs("3.5;15.0"), "14.0", "3.0.0").code.sass) == ["sm_35", "sm_150"]


def test_without_a_wish_torchs_list_is_taken_and_else_the_toolkits():
    assert default_wish("12.4", "2.6.0").torch_arch_list == "5.0;6.0;7.0;7.5;8.0;8.6;9.0"
    assert default_wish("13.2", "2.15.0").sass[:3] == (Arch(7, 5), Arch(8, 0), Arch(8, 6))


@pytest.mark.parametrize("torch", ["2.1.0.dev20230601", "2.1.0a0", "2.1.2.post300"])
def test_a_nightly_or_a_repackaged_torch_gets_the_gcc_of_its_release(torch):
    assert choose_gcc("12.1", torch) == choose_gcc("12.1", "2.1.0") == 11


def test_every_known_build_gets_a_gcc_that_both_nvcc_and_torch_accept():
    for torch, cuda in facts.builds():
        lowest, highest = gcc_range(cuda, torch)
        assert lowest <= choose_gcc(cuda, torch) <= highest
    assert choose_gcc("10.2", "1.12.1") == 7


def test_every_official_image_is_of_a_known_build():
    assert facts.images().keys() <= facts.builds().keys()
