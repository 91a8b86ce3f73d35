import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.compat import facts, versions
from torchmatrix.compat.arch import Arch, GpuCode, names
from torchmatrix.compat.spelling import read_archs


@pytest.mark.parametrize(
    "text",
    [
        "sm_86",
        "86",
        "8.6",
        "SM86",
        "Sm_86",
        "sm-86",
        "compute_86",
        " 8.6 ",
        "RTX 3090",
        "rtx3090",
        "3090",
        "3080ti",
        "86-real",
        "A6000",
        "A10G",
        "NVIDIA GeForce RTX 3090",
        "GeForce RTX 3060 Laptop GPU",
    ],
)
def test_these_are_one_arch(text):
    assert read_archs(text) == GpuCode((Arch(8, 6),))


@pytest.mark.parametrize(
    ("text", "sass", "ptx"),
    [
        ("7.0;7.5 8.6+PTX", "sm_70 sm_75 sm_86", "sm_86"),
        ("8.6 + ptx, 7.0", "sm_70 sm_86", "sm_86"),
        ("9.0a;120;10.0f", "sm_90a sm_100f sm_120", ""),
        ("75-real;86-real;86-virtual", "sm_75 sm_86", "sm_86"),
        ("Turing;Ampere", "sm_75 sm_80 sm_86", ""),
        ("T4, RTX 4090", "sm_75 sm_89", ""),
        ("NVIDIA A100-SXM4-80GB", "sm_80", ""),
        ("NVIDIA H100 80GB HBM3", "sm_90", ""),
    ],
)
def test_lists_families_and_the_names_that_nvidia_smi_prints(text, sass, ptx):
    code = read_archs(text)
    assert (names(code.sass), names(code.ptx)) == (sass.split(), ptx.split())


def test_every_known_gpu_is_read_as_its_own_arch():
    assert [gpu.name for gpu in facts.gpus() if read_archs(gpu.name).sass != (gpu.arch,)] == []


@pytest.mark.parametrize(
    ("text", "guess"), [("sn_86", "sm_86"), ("RTX 3095", "RTX 30"), ("7.0 8.x", "'8.x'"), ("8.60", "like '8.6'")]
)
def test_an_unknown_arch_is_named_with_the_nearest(text, guess):
    with pytest.raises(ValueError, match=guess):
        read_archs(text)


archs = st.builds(Arch, st.integers(3, 12), st.integers(0, 9), st.sampled_from(["", "", "a", "f"]))


@given(st.sets(archs, min_size=1), st.data())
def test_torch_arch_list_reads_back(sass, data):
    code = GpuCode.of(sass, data.draw(st.sets(st.sampled_from(sorted(sass)))))
    assert read_archs(code.torch_arch_list) == code


@given(st.text(max_size=20))
def test_any_text_is_read_or_refused_with_a_reason(text):
    for read in (read_archs, versions.cuda_version, versions.torch_version, versions.python_version):
        try:
            assert read(text)
        except ValueError as error:
            assert "; write " in str(error)


@pytest.mark.parametrize(
    ("read", "texts", "version"),
    [
        (versions.cuda_version, ["12.4", "cu124", "CU124", "12.4.1", "CUDA 12.4", "124"], "12.4"),
        (versions.cuda_version, ["13", "13.0", "cu130"], "13.0"),
        (versions.torch_version, ["2.10.0", "v2.10.0", "Torch2.10.0", "torch==2.10.0"], "2.10.0"),
        (versions.python_version, ["3.10", "py310", "CP310", "3.10.12", "Python 3.10"], "3.10"),
    ],
)
def test_these_are_one_version(read, texts, version):
    assert set(map(read, texts)) == {version}
