"""Choosing a wheel, for machines that need not exist."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.records import machine, published
from torchmatrix.index.choose import choose
from torchmatrix.pipeline.installing.from_index import NoneFits

PY312 = {"python": "3.12", "abi": "cpython-312-x86_64-linux-gnu"}


@pytest.mark.parametrize(
    ("wheel", "here", "reason"),
    [
        ({}, machine(torch="2.6.1"), "for torch 2.6.0, and this is 2.6.1"),
        ({}, machine(torch="2.6.0.dev20241112+cu124"), "this is 2.6.0.dev20241112"),
        ({}, machine(cuda="12.6"), "for CUDA 12.4, and this torch is for 12.6"),
        ({"torch_range": ">=2.6"}, machine(torch="2.5.1"), "for torch >=2.6, and this is 2.5.1"),
        ({"torch_range": ">=2.6"}, machine(torch="2.11.0", cuda="13.0"), "for CUDA 12.4, and this torch is for 13.0"),
        ({"torch_range": ">=2.6"}, machine(cuda="12.1"), "for CUDA 12.4, and this torch is for 12.1"),
        ({}, machine(cxx11_abi=True), "pre-C++11 ABI"),
        ({}, machine(**PY312), "for Python 3.11, and this is 3.12"),
        ({"tag": "cp312-abi3"}, machine(), "Python 3.12 or newer"),
        ({"tag": "cp39-abi3"}, machine(python="3.13", abi="cpython-313t-x86_64-linux-gnu"), "(cp313t)"),
        ({"requires_python": ">=3.11.5"}, machine(markers={"python_full_version": "3.11.2"}), ">=3.11.5"),
        ({"glibc": "2.28"}, machine(glibc="2.27"), "needs glibc 2.28, and this machine has 2.27"),
        ({}, machine(glibc=None), "has none"),
        ({}, machine(markers={"platform_machine": "aarch64"}), "aarch64"),
        ({}, machine("8.6", "6.1"), "no code for the card (sm_61)"),
        ({"sass": ["sm_90a"], "ptx": ["sm_90a"]}, machine("10.0"), "no code for the card (sm_100)"),
        ({}, machine("8.6", driver_cuda="11.8", driver="520.61"), "525.60.13 or newer, and this machine's is 520.61"),
        ({}, machine("9.0", driver_cuda="12.2"), "only PTX for the card (sm_90), which needs driver 550.54.14"),
    ],
)
def test_each_misfit_has_its_one_reason(wheel, here, reason):
    choice = choose([published(**wheel)], here)
    ((given_reason,),) = [rejection.reasons for rejection in choice.rejected]
    assert choice.wheel is None and reason in given_reason


@pytest.mark.parametrize(
    ("wheel", "here"),
    [
        ({}, machine()),
        ({}, machine(torch="2.6.0", cuda="12.4.1")),
        ({"torch_range": ">=2.6"}, machine(torch="2.31.0+cu128", cuda="12.8")),
        ({"tag": "py3-none"}, machine(**PY312)),
        ({"tag": "cp39-abi3"}, machine(**PY312)),
        ({}, machine("7.5", "8.9", driver_cuda="12.0")),
        ({}, machine("12.0", driver_cuda="13.0")),
    ],
)
def test_what_runs_there_fits(wheel, here):
    assert choose([published(**wheel)], here).wheel == published(**wheel)


def test_the_newest_release_wins_and_then_machine_code_over_ptx():
    native = published("1.10", sass=["sm_90"])
    wheels = [published("1.9"), native, published("1.10", number=2), published("2.0rc1"), published("3", torch="2.7.0")]
    assert choose(wheels, machine("9.0")).wheel == native
    assert choose(wheels, machine("8.6")).wheel == wheels[2]
    assert choose(wheels[3:], machine()).wheel == wheels[3]


def test_of_two_wheels_for_the_stable_abi_the_one_for_this_cuda_wins():
    wheels = [published(cuda=cuda, torch_range=">=2.6") for cuda in ("12.4", "12.6", "12.8")]
    assert [choose(wheels, machine(cuda=cuda)).wheel for cuda in ("12.4", "12.6", "12.9")] == wheels


def test_the_nearest_miss_comes_first_and_names_the_command_that_builds_one():
    near = published(tag="cp310-cp310", source={"project": "git+https://host/a;b@1f", "subdirectory": "x y"})
    choice = choose([published("2", torch="2.7.0", cuda="12.8"), near], machine())
    assert choice.rejected[0].wheel == near
    command = NoneFits("ext", choice.rejected, machine()).command
    assert (
        command == "torchmatrix install --from 'git+https://host/a;b@1f' --subdirectory 'x y' --python /venv/bin/python"
    )


_ARCHS = st.lists(st.sampled_from(["sm_61", "sm_75", "sm_80", "sm_86", "sm_90"]), max_size=3)
_WHEELS = st.builds(
    published,
    st.sampled_from(["1.0", "1.1"]),
    torch=st.sampled_from(["2.6.0", "2.10.0"]),
    number=st.integers(0, 2),
    sass=_ARCHS,
    ptx=_ARCHS,
)


@given(st.lists(_WHEELS, max_size=6, unique_by=lambda wheel: wheel.wheel), _ARCHS, st.randoms())
def test_a_wheel_is_chosen_whenever_one_runs_on_every_gpu_in_whatever_order(wheels, archs, random):
    here = machine(*archs)
    able = [w for w in wheels if w.torch == "2.6.0" and all(w.code.runs_on(gpu.arch) for gpu in here.gpus)]
    choice = choose(wheels, here)
    assert choice.wheel in (able or [None]) and len(choice.rejected) == len(wheels) - len(able)
    assert choose(random.sample(wheels, len(wheels)), here) == choice
