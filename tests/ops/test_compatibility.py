import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import torchmatrix_ops as ops
from torchmatrix_ops import _library
from torchmatrix_ops._compatibility import Build, Torch, gpu_mismatch, torch_mismatch

PACKAGE = Path(ops.__file__).parent
WHEEL = f"torchmatrix-ops=={ops.__version__}"
BUILT = Torch("2.6.0+cu124", "12.4", False)


def test_a_label_on_torch_makes_no_difference():
    assert torch_mismatch(BUILT, Torch("2.6.0", "12.4", False)) is None


@pytest.mark.parametrize(
    ("running", "words"),
    [
        (Torch("2.6.1+cu124", "12.4", False), ["torch 2.6.1 with CUDA 12.4", f"Install {WHEEL}+cu124.torch2.6.1"]),
        (Torch("2.6.0+cu118", "11.8", False), ["torch 2.6.0 with CUDA 11.8", f"Install {WHEEL}+cu118.torch2.6.0"]),
        (Torch("2.6.0+cpu", None, False), ["torch 2.6.0 without CUDA", f"{WHEEL}+cu124.torch2.6.0"]),
        (Torch("2.6.0", "12.4", True), ["ABI=0", "ABI=1", f"{WHEEL}+cu124.torch2.6.0"]),
    ],
)
def test_a_wrong_torch_is_told_both_sides_and_the_wheel(running, words):
    message = torch_mismatch(BUILT, running)
    assert [word for word in ["built for torch 2.6.0 with CUDA 12.4", *words] if word not in message] == []


def test_importing_under_a_wrong_torch_fails_before_the_library_is_loaded(tmp_path):
    copy = tmp_path / "torchmatrix_ops"
    shutil.copytree(str(PACKAGE), str(copy), ignore=shutil.ignore_patterns("*.so"))
    facts = json.loads((copy / "_built_for.json").read_text())
    (copy / "_built_for.json").write_text(json.dumps({**facts, "torch": "1.8.1", "cuda": "10.2"}))
    command = [sys.executable, "-c", "import torchmatrix_ops"]
    result = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    release, cuda = torch.__version__.split("+")[0], torch.version.cuda.replace(".", "")
    assert "ImportError: torchmatrix_ops was built for torch 1.8.1 with CUDA 10.2" in result.stderr
    assert f"Install {WHEEL}+cu{cuda}.torch{release}" in result.stderr


@pytest.mark.parametrize(
    ("arch", "served"), [(61, False), (75, False), (80, True), (89, True), (90, False), (100, True), (120, True)]
)
def test_machine_code_serves_its_own_major_and_ptx_anything_later(arch, served):
    assert (gpu_mismatch(Build(BUILT, [80], [100]), "GPU", arch) is None) == served


@pytest.mark.parametrize(
    ("built", "arch", "advice"),
    [
        (BUILT, 61, f"{WHEEL}+cu124.torch2.6.0 wheel that was built with sm_61"),
        (Torch("2.11.0", "13.0", True), 70, f"Install torch 2.6.0 with CUDA 12.4 and {WHEEL}+cu124.torch2.6.0"),
        (BUILT, 37, "No wheel supports"),
    ],
)
def test_a_wrong_gpu_is_told_both_sides_and_the_wheel(built, arch, advice):
    message = gpu_mismatch(Build(built, [80, 90], [90]), "Old Card", arch)
    assert f"{built.wheel} has code for sm_80, sm_90, compute_90 (PTX), but the Old Card is sm_{arch}" in message
    assert advice in message


@pytest.mark.gpu
def test_a_gpu_without_code_raises_instead_of_falling_back(monkeypatch):
    monkeypatch.setattr(_library, "_BUILD", Build(BUILT, [35], []))
    monkeypatch.setattr(_library, "_served", {})
    with pytest.raises(RuntimeError, match=r"has code for sm_35, but the .* is sm_"):
        ops.taylor_softmax(torch.zeros(3, device="cuda"))


def test_the_library_needs_no_python():
    library = (PACKAGE / "libtorchmatrix_ops.so").read_bytes()
    anchor = library.index(b"libc10.so\0")  # within the ELF table of needed libraries and symbols
    names = library[library.rindex(b"\0\0", 0, anchor) : library.index(b"\0\0", anchor)].split(b"\0")
    assert b"__cxa_finalize" in names
    assert [name for name in names if name.startswith((b"libtorch_python", b"libpython", b"Py", b"_Py"))] == []
