"""Findings for made-up binaries, and finding an installed extension's files."""

import sys
from email import message_from_string

import pytest
from packaging.tags import parse_tag

from support.records import machine
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.diagnose.fit import fit_findings
from torchmatrix.errors import BadInput
from torchmatrix.inside.shared.fatbin import Entry
from torchmatrix.inside.shared.probing import LoadReport
from torchmatrix.interpreter.extension import Extension, installed_extension
from torchmatrix.interpreter.probe import probe_interpreter
from torchmatrix.wheels.binary import Binary


def binary(path="ext/_C.so", targets=("sm_86",), versions=()):
    entries = tuple(Entry(target, "") for target in targets)
    return Binary(
        path,
        "x86_64",
        True,
        None,
        (),
        (),
        {"cudaMalloc": "libcudart.so.11.0"},
        frozenset(),
        frozenset(versions),
        entries,
    )


def findings(*binaries, metadata="", tag="cp311-cp311-linux_x86_64", **report):
    extension = Extension("ext", binaries or [binary()], message_from_string(metadata), parse_tag(tag))
    return [
        f"{f.severity} {f.cause}" for f in fit_findings(extension, machine("8.6"), {"ext/_C.so": LoadReport(**report)})
    ]


def test_what_fits_has_no_findings():
    assert (
        findings(metadata="Version: 1+pt26cu124\nRequires-Dist: torch>=2\nRequires-Dist: torch<2; extra == 'old'") == []
    )


def test_what_the_wheel_says_of_itself():
    assert findings(metadata="Requires-Dist: torch==2.5.*") == ["error torch-abi-mismatch"]
    assert findings(metadata="Version: 2.7+cu118torch2.6cxx11abiFALSE") == ["error cuda-torch-mismatch"]
    assert findings(metadata="Version: 1+cu121") == ["warning cuda-torch-mismatch"]
    assert (
        findings(metadata="Requires-Python: <3.11")
        == findings(tag="cp310-cp310-linux_x86_64")
        == ["error python-mismatch"]
    )
    assert findings(tag="cp311-cp311-manylinux_2_34_x86_64") == ["error glibc-too-old"]


def test_what_its_binaries_hold():
    assert findings(binary(versions=["GLIBC_2.4", "GLIBC_2.32", "GLIBC_PRIVATE"])) == ["error glibc-too-old"]
    assert findings(binary(versions=["GLIBC_2.4"])) == []
    assert findings(binary(targets=[])) == ["error built-without-gpu-support"]
    assert findings(binary(targets=["sm_90", "compute_90"])) == ["error no-kernel-image"]
    assert findings(binary(), binary("ext/hopper.so", ["sm_90a"])) == ["warning no-kernel-image"]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"missing_libraries": ["libtorch_cuda_cu.so"]}, "torch-variant-library-missing"),
        (
            {"missing_libraries": ["libcudart.so.11.0"], "missing_symbols": {"cudaMalloc": "cudaMalloc"}},
            "cuda-runtime-missing",
        ),
        ({"missing_libraries": ["libGL.so.1"], "missing_symbols": {"glBegin": "glBegin"}}, "library-missing"),
        ({"missing_versions": ["GLIBCXX_3.4.32"]}, "libstdcxx-too-old"),
        ({"missing_symbols": {"_ZN2at4_ops5zeros4callEl": "at::_ops::zeros::call(long)"}}, "torch-abi-mismatch"),
        ({"missing_symbols": {"_Z9my_kernelN2at6TensorE": "my_kernel(at::Tensor)"}}, "symbol-missing"),
        (
            {
                "missing_symbols": {
                    "_ZNK2at10TensorBase8data_ptrIlEEPT_v": "long* at::TensorBase::data_ptr<long>() const"
                }
            },
            "torch-abi-mismatch",
        ),
        ({"missing_symbols": {"_Z6launchIN3c104HalfEEvPT_": "void launch<c10::Half>(c10::Half*)"}}, "symbol-missing"),
        ({"missing_symbols": {"_ZTIN3c105ErrorE": "typeinfo for c10::Error"}}, "torch-abi-mismatch"),
        ({"missing_symbols": {"PyType_GetDict": "PyType_GetDict"}}, "python-mismatch"),
    ],
)
def test_what_the_loader_misses(report, cause):
    assert findings(**report) == [f"error {cause}"]


def test_an_extension_is_found_by_either_name_and_a_damaged_binary_is_told(tmp_path):
    user = new_venv(tmp_path / "venv", sys.executable)
    user.add(tiny_wheel(tmp_path, "torch-thing", "1", files={"thing/__init__.py": "", "thing/_C.so": "\x7fELF cut"}))
    here = probe_interpreter(user.python)
    for name in ("Torch_Thing", "thing", "thing._C"):
        assert installed_extension(name, here).damaged[0].startswith("thing/_C.so: ")
    with pytest.raises(BadInput, match="Did you mean torch-thing"):
        installed_extension("torch-thin", here)
