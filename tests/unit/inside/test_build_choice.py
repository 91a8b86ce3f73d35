from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from torchmatrix.inside.shared.build_choice import Torch, choose_build, in_range, none_fits

SERIES = st.builds("{}.{}".format, st.integers(1, 3), st.sampled_from([0, 1, 9, 10, 11]))
RELEASES = st.builds("{}.{}".format, SERIES, st.integers(0, 2))
CLAUSES = st.one_of(
    st.builds("{}{}".format, st.sampled_from([">=", ">", "<", "<=", "==", "!=", "~="]), SERIES | RELEASES),
    st.builds("{}{}.*".format, st.sampled_from(["==", "!="]), SERIES),
)
CUDAS = st.sampled_from(["11.8", "12.4", "12.6", "12.8", "13.0"])


def build(torch, cuda, torch_range=None, cxx11_abi=True, has_cpu_binary=False):
    return {**locals(), "install_torch": f"pip install torch=={torch}"}


@given(RELEASES, st.lists(CLAUSES, max_size=3))
def test_a_range_means_what_it_does_to_installers(release, clauses):
    specifiers = SpecifierSet(",".join(clauses))
    assert in_range(release, str(specifiers)) == (release in specifiers)


@given(
    st.lists(st.builds(build, RELEASES, CUDAS, st.none() | CLAUSES), unique_by=lambda b: (b["torch"], b["cuda"])),
    st.data(),
)
def test_a_torch_gets_the_build_that_was_made_for_it_whatever_the_order(builds, data):
    builds = [each for each in builds if in_range(each["torch"], each["torch_range"] or "")]
    shuffled = data.draw(st.permutations(builds))
    for each in builds:
        assert choose_build(shuffled, Torch(each["torch"], each["cuda"], True)) is each
    other = data.draw(st.builds(Torch, RELEASES, CUDAS, st.booleans()))
    assert choose_build(shuffled, other) is choose_build(builds, other)


def test_another_cuda_serves_only_within_its_major_version_and_an_older_one_first():
    builds = [build("2.7.1", cuda) for cuda in ("11.8", "12.1", "12.4", "12.8")]
    taken = {cuda: choose_build(builds, Torch("2.7.1", cuda, True)) for cuda in ("12.0", "12.6", "13.0")}
    assert taken == {"12.0": builds[1], "12.6": builds[2], "13.0": None}


def test_another_patch_release_or_cxx_abi_gets_nothing_but_the_stable_abi_outlives_both():
    exact, stable = build("2.6.0", "12.4"), build("2.11.0", "12.4", ">=2.10")
    for torch in (Torch("2.6.1", "12.4", True), Torch("2.6.0", "12.4", False), Torch("2.9.1", "12.4", True)):
        assert choose_build([exact, stable], torch) is None
    assert choose_build([exact, stable], Torch("2.10.0a0", "12.8", False)) is stable


def test_a_torch_without_cuda_gets_only_a_build_with_a_binary_for_it():
    builds = [build("2.6.0", "12.4"), build("2.7.1", "12.6", has_cpu_binary=True)]
    assert [choose_build(builds, Torch(each["torch"], None, True)) for each in builds] == [None, builds[1]]


def test_the_refusal_names_the_abi_where_that_is_the_cause_and_keeps_the_users_release():
    builds = [build("2.6.0", "12.4", cxx11_abi=False), build("2.11.0", "13.0")]
    merged = {"name": "ext", "release": "1", "install_from_source": "", "builds": builds}
    cause, ways = none_fits(merged, Torch("2.6.0", "12.6", True))
    assert "no build for torch 2.6.0 with CUDA 12.6 and _GLIBCXX_USE_CXX11_ABI=1" in cause
    assert "`pip install torch==2.6.0 --force-reinstall`" in ways[1]
