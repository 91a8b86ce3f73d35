import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from torchmatrix.inside.probe.stable_abi import declared
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.stable_abi import is_stable, served_range

STABLE = ["aoti_torch_get_numel", "torch_library_impl"]
RELEASES = [f"2.{minor}.0" for minor in range(6, 16)]


def binary(*undefined, defined=()):
    needs = dict.fromkeys(undefined) | {"memcpy": "GLIBC_2.14"}
    return Binary("a.so", "x86_64", True, None, (), (), needs, frozenset(defined), frozenset(), ())


@pytest.mark.parametrize(
    ("symbol", "stays_stable"),
    [
        ("PyModule_Create2", True),
        ("cuLaunchKernel", True),
        ("dlsym", True),
        ("_ZNSt7__cxx1119basic_ostringstreamIcSt11char_traitsIcESaIcEEC1Ev", True),
        ("_ZN3c104cuda9SetDeviceEa", False),
        ("_ZTIN3c105ErrorE", False),
        ("_ZNSt6vectorIN2at6TensorESaIS1_EED1Ev", False),
        ("THPVariableClass", False),
        ("sgemm_", False),
    ],
)
def test_one_symbol_from_the_rest_of_torch_in_any_binary_ties_the_wheel(symbol, stays_stable):
    assert is_stable([binary(*STABLE), binary(symbol)]) == stays_stable


def test_the_wheels_own_symbols_do_not_count_and_one_without_torch_shows_nothing():
    assert is_stable([binary(*STABLE, "helper"), binary(defined=["helper"])])
    assert not is_stable([binary("PyModule_Create2")])


@pytest.mark.parametrize(
    ("asked", "served", "warns"),
    [
        (">=2.10", ">=2.10", False),
        (">=2.10,<2.14", "<2.14,>=2.10", False),
        ("==2.11.*", "2.11.*", False),
        ("", ">=2.11.0", False),
        ("<3", "<3,>=2.11.0", False),
        (">=1.9", ">=2.11.0", True),
        ("==2.11.0", "2.11.0", False),
        (">=2.12", "2.11.0", False),
    ],
)
def test_the_projects_range_stands_as_far_as_the_binaries_bear_it_out(asked, served, warns):
    warnings = []
    assert str(served_range(SpecifierSet(asked), "2.11.0", "2.10.0", warnings.append)) == served
    assert bool(warnings) == warns


@given(
    st.lists(st.tuples(st.sampled_from([">=", ">", "<", "<=", "!=", "==", "~="]), st.sampled_from(RELEASES))), st.data()
)
def test_a_range_holds_its_own_torch_and_none_that_lacks_a_function_or_that_the_project_excludes(clauses, data):
    asked = SpecifierSet(",".join(map("".join, clauses)))
    since, built = sorted(data.draw(st.tuples(*[st.integers(0, len(RELEASES) - 1)] * 2)))
    served = served_range(asked, RELEASES[built], RELEASES[since], len)
    assert RELEASES[built] in served
    assert not any(release in served for release in RELEASES[:since])
    assert all(release in asked for release in RELEASES if release in served and release != RELEASES[built])


def test_a_functions_release_is_read_from_the_conditions_around_it():
    header = """
        #ifndef GUARD
        int aoti_torch_old(int);  // unlike torch_mentioned()
        #if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_10_0
        #  ifdef USE_CUDA
        int
        torch_nested(void);
        #  endif
        int torch_after(void);
        #else
        int torch_otherwise(void);
        #endif
        int aoti_torch_last(void);
        #endif
    """
    assert dict(declared(header)) == {
        "aoti_torch_old": (),
        "torch_nested": (2, 10, 0),
        "torch_after": (2, 10, 0),
        "torch_otherwise": (),
        "aoti_torch_last": (),
    }
