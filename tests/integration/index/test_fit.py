"""`audit --python` and `doctor PACKAGE`, on wheels that were really built for one torch."""

import pytest

from support.dists import add_wheel
from support.projects import wheel_of
from support.tool import torchmatrix
from support.user_pythons import UserPython, new_venv
from torchmatrix.inside.shared.probing import BinaryNeeds, LinkageRequest
from torchmatrix.interpreter.probe import ask

TRAP = {"saxpy/__init__.py": "import os\nos.abort()\n"}
# A stand-in for the driver of a machine with two cards, made for CUDA 12.2.
DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = 12020; return 0; }
int cuDeviceGetCount(int* count) { *count = 2; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strcpy(name, device ? "H100" : "T4"); return 0; }
int cuDeviceGetAttribute(int* value, int key, int device) {
  int majors[] = {7, 9}, minors[] = {5, 0};
  *value = (key == 75 ? majors : minors)[device];
  return 0;
}
"""


def errors(ran):
    found = {}
    for finding in ran.json["findings"]:
        if finding["severity"] == "error":
            found[finding["cause"]] = f"{found.get(finding['cause'], '')} {finding['evidence']}"
    return found


def test_a_wheel_for_one_torch_does_not_fit_another(built_once, pythons):
    ran = torchmatrix("audit", wheel_of(built_once), "--python", pythons["2.11.0"], "--json", code=1)
    found = errors(ran)
    assert (
        "c10::detail::torchCheckFail(char const*, char const*, unsigned int, std::string const&)"
        in found["torch-abi-mismatch"]
    )
    assert "_GLIBCXX_USE_CXX11_ABI=0, and this torch with 1" in found["cxx11-abi-mismatch"]
    assert "Python 3.11, and this is 3.12" in found["python-mismatch"]
    assert ran.json["fits"] is False and any("torchCheckFail" in problem for problem in ran.json["problems"])


def test_an_installed_extension_is_judged_without_being_imported(built_once, built_for_newer_torch, pythons, tmp_path):
    user = new_venv(tmp_path / "venv", pythons["2.6.0"]).see_packages(pythons["2.6.0"])
    user.add(add_wheel(tmp_path, built_once, files=TRAP))
    ran = torchmatrix("doctor", "saxpy", "--python", user.python, "--json", env={"CUDA_VISIBLE_DEVICES": ""})
    assert [finding["cause"] for finding in ran.json["findings"]] == ["no-gpu"]

    # As after `setup.py build_ext --inplace` with another torch: a folder on the path, and no metadata.
    other = new_venv(tmp_path / "other", pythons["2.6.0"]).see_packages(pythons["2.6.0"])
    other.add(wheel_of(built_for_newer_torch, combination="cu130-torch2.11.0-py312"))
    next(other.site.glob("saxpy-*")).rename(tmp_path / "metadata")
    (other.site / "saxpy/__init__.py").write_text(TRAP["saxpy/__init__.py"])
    found = errors(torchmatrix("doctor", "saxpy", "--python", other.python, "--json", code=1))
    assert "std::__cxx11::basic_string" in found["torch-abi-mismatch"]
    assert "_GLIBCXX_USE_CXX11_ABI=1" in found["cxx11-abi-mismatch"] and "cpython-312" in found["python-mismatch"]


@pytest.fixture
def stand_in_driver(built_once, tmp_path):
    (tmp_path / "driver.c").write_text(DRIVER)
    compile_ = ["gcc", "-shared", "-fPIC", tmp_path / "driver.c", "-o", tmp_path / "libcuda.so.1"]
    torchmatrix("shell", "--", *compile_, cwd=built_once)
    return {"LD_LIBRARY_PATH": tmp_path}


def test_every_gpu_is_checked_against_the_wheel_and_the_driver(built_once, pythons, stand_in_driver):
    ran = torchmatrix("audit", wheel_of(built_once), "--python", pythons["2.6.0"], env=stand_in_driver, code=1)
    assert "error [no-kernel-image]: it has no code for the T4 (sm_75): it holds sm_61 sm_86 and PTX sm_86" in ran.out
    assert "error [ptx-too-new]: it has only PTX for the H100 (sm_90)" in ran.out and "driver 550.54.14" in ran.out
    assert ran.out.count("error [") == 2


def test_a_build_is_for_the_gpus_here_and_keeps_the_paths_that_torch_needs(pythons, stand_in_driver, tmp_path):
    """As under a cluster's modules: torch is found through PYTHONPATH alone."""
    user = new_venv(tmp_path / "venv", pythons["2.6.0"])
    site = UserPython(pythons["2.6.0"].parents[1]).site
    variables = {"PYTHONPATH": site, "LD_LIBRARY_PATH": f"{user.root}:{stand_in_driver['LD_LIBRARY_PATH']}"}
    # The hook that mends old Python comes first.
    show = "echo $TORCH_CUDA_ARCH_LIST ${PYTHONPATH#*:} $LD_LIBRARY_PATH"
    ran = torchmatrix("shell", "--python", user.python, "--", "sh", "-c", show, env=variables)
    assert ran.out.split() == ["7.5;9.0+PTX", str(site), str(stand_in_driver["LD_LIBRARY_PATH"])]


def test_the_loader_is_asked_for_each_symbol_under_its_version(pythons):
    versions = {"__exp_finite": "GLIBC_2.15", "_Znwm": "GLIBCXX_3.4", "_ZdlPv": "GLIBCXX_3.4.99"}
    binary = BinaryNeeds("a.so", True, ["libm.so.6", "libstdc++.so.6"], [*versions], versions)
    report = ask(pythons["2.6.0"], LinkageRequest([binary])).binaries["a.so"]
    assert (report.missing_symbols, report.missing_versions) == ({}, ["GLIBCXX_3.4.99"])
