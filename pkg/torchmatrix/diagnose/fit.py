"""Whether an extension fits an interpreter, its torch and its machine. None of the extension's code is run."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier
from packaging.utils import canonicalize_name

from torchmatrix.compat.running import driver_lacks, serving_code
from torchmatrix.compat.versions import order
from torchmatrix.diagnose.machine import torch_findings
from torchmatrix.interpreter.extension import Extension
from torchmatrix.interpreter.finding import Finding
from torchmatrix.interpreter.installed import readable
from torchmatrix.interpreter.probe import Interpreter, ask
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.linkage import linkage_question, some_of
from torchmatrix.wheels.manylinux import claimed_glibc
from torchmatrix.wheels.supplied import is_supplied, is_torch_library
from torchmatrix.wheels.tags import abi_tag, admits, allows, pythons_named

_FROM_TORCH = re.compile(
    r"_Z(?:T[ISV]|GV)?N[KRO]*(?:2at|3c10|4c10d|6caffe2|5torch|8pybind11)|THP|TH[A-Z]|aoti_torch_|torch_"
)
"""By its own namespace, in the mangled name: a project's function that takes a tensor is not torch's."""
_NEW_STRINGS = re.compile(r"std::__cxx11::|\[abi:cxx11\]")
_OLD_STRINGS = re.compile(r"std::(?:string\b|basic_string<)")


def check_fit(extension: Extension, machine: Interpreter) -> list[Finding]:
    reports = {}
    if machine.torch and extension.binaries:
        question = linkage_question(extension.binaries)
        for binary, asked in zip(extension.binaries, question, strict=True):
            asked["folders"] = _search_folders(binary, extension.places[binary.path])
        reports = ask(Path(machine.executable), "linkage", {"binaries": question})["binaries"]
    return fit_findings(extension, machine, reports)


def fit_findings(extension: Extension, machine: Interpreter, reports: Mapping[str, Any]) -> list[Finding]:
    """`reports` are the loader's answers for each binary."""
    findings = [*torch_findings(machine)]
    for check in (_files, _python, _glibc, _declared_torch, _gpus):
        findings += check(extension, machine)
    for binary in extension.binaries:
        if binary.path in reports:
            findings += _libraries(binary, reports[binary.path], machine)
            findings += _symbols(binary, reports[binary.path], machine)
    return findings


def _rebuild(machine: Interpreter) -> str:
    return f"build it here: `torchmatrix install --from PROJECT --python {machine.executable}`."


def _other_wheel(machine: Interpreter) -> str:
    return f"Take the wheel for torch {machine.torch_release} and CUDA {machine.cuda_release}, or {_rebuild(machine)}"


def _search_folders(binary: Binary, file: Path) -> list[str]:
    folders = (re.sub(r"^\$\{?ORIGIN\}?", lambda _: str(file.parent), path) for path in binary.search_paths)
    return [os.path.normpath(folder) for folder in folders]


def _files(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    for damage in extension.damaged:
        yield Finding("binary-damaged", f"cannot read {damage}", f"Install {extension.name} again.")
    if not extension.binaries and not extension.damaged:
        evidence = f"{extension.name} has no compiled module"
        yield Finding("extension-not-built", evidence, f"If it should have one, {_rebuild(machine)}")
    elif extension.binaries and not extension.code:
        evidence = f"{extension.name} holds no GPU code"
        yield Finding("built-without-gpu-support", evidence, f"If it has CUDA sources, {_rebuild(machine)}")


def _python(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    abi, fix = abi_tag(machine.abi), f"Take the wheel for Python {machine.python}, or {_rebuild(machine)}"
    modules = [match for each in extension.binaries if (match := re.search(r"\.(cpython-[^.]+)\.so$", each.path))]
    if extension.tags and not admits(extension.tags, machine.python, abi):
        evidence = f"it is for {pythons_named(extension.tags)}, and this is {machine.python} ({abi})"
        yield Finding("python-mismatch", evidence, fix)
    elif modules and all(abi_tag(match[1]) != abi for match in modules):
        yield Finding("python-mismatch", f"{modules[0].string} is not for Python {machine.python} ({abi})", fix)
    try:
        if not allows(needed := extension.metadata.get("Requires-Python", ""), machine.full_python):
            evidence = f"it needs Python {needed}, and this is {machine.full_python}"
            yield Finding("python-mismatch", evidence, "Take another version of it, or another Python.")
    except InvalidSpecifier:
        # Installers pass over one that they cannot read, too.
        pass
    processor = machine.markers.get("platform_machine", "x86_64")
    if foreign := [binary for binary in extension.binaries if binary.machine != processor]:
        evidence = f"{foreign[0].path} is for {foreign[0].machine}, and this machine is {processor}"
        yield Finding("platform-mismatch", evidence, f"Take the wheel for {processor}, or {_rebuild(machine)}")


def _glibc(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    needs = [
        (version.removeprefix("GLIBC_"), binary.path)
        for binary in extension.binaries
        for version in binary.versions
        if re.match(r"GLIBC_[0-9]", version)
    ]
    if claims := [claimed_glibc(tag.platform) or "0" for tag in extension.tags]:
        needs.append((min(claims, key=order), "its platform tag"))
    version, who = max(needs, key=lambda need: order(need[0]), default=("", ""))
    if order(version) > order(machine.glibc or "0"):
        evidence = f"{who} needs glibc {version}, and this machine has {machine.glibc or 'none'}"
        yield Finding("glibc-too-old", evidence, f"Use a newer system, or {_rebuild(machine)}")


def _declared_torch(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    if machine.torch_release is None:
        return
    fix = _other_wheel(machine)
    for need in readable(extension.metadata.get_all("Requires-Dist", [])):
        is_asked = not need.marker or need.marker.evaluate({**machine.markers, "extra": ""})
        is_met = need.specifier.contains(str(machine.torch), prereleases=True)
        if canonicalize_name(need.name) == "torch" and is_asked and not is_met:
            yield Finding("torch-abi-mismatch", f"it requires torch{need.specifier}, and this is {machine.torch}", fix)
    if extension.cuda and machine.cuda_release and extension.cuda != machine.cuda_release:
        evidence = f"it is labelled for CUDA {extension.cuda}, and this torch is for {machine.cuda_release}"
        is_same_major = order(extension.cuda)[0] == order(machine.cuda_release)[0]
        yield Finding("cuda-torch-mismatch", evidence, fix, "warning" if is_same_major else "error")


def _gpus(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    if not (code := extension.code):
        return
    if not machine.gpus:
        evidence = f"no GPU is visible here, so its GPU code was not checked: it holds {code}"
        yield Finding("no-gpu", evidence, "Run this again where it is to be used.", "warning")
    cuda = extension.cuda or machine.cuda_release
    for gpu in dict.fromkeys(machine.gpus):
        card, serving = f"the {gpu.name} ({gpu.arch})", serving_code(code, gpu.arch)
        fix = f"Take a wheel with {gpu.arch}, or {_rebuild(machine)}"
        if serving is None:
            yield Finding("no-kernel-image", f"it has no code for {card}: it holds {code}", fix)
            continue
        for binary in extension.binaries:
            if binary.code and not binary.code.runs_on(gpu.arch):
                evidence = f"{binary.path} has no code for {card}, though others have: it holds {binary.code}"
                yield Finding("no-kernel-image", evidence, fix, "warning")
        if serving[0] == "ptx" and cuda and (needed := driver_lacks(cuda, machine.driver_cuda, for_ptx=True)):
            evidence = f"it has only PTX for {card}, from CUDA {cuda}, and the driver is for {machine.driver_cuda}"
            yield Finding("ptx-too-new", evidence, f"Install {needed}, or {_rebuild(machine)}")


def _libraries(binary: Binary, report: Mapping[str, Any], machine: Interpreter) -> Iterator[Finding]:
    fix = _other_wheel(machine)
    for name in report["missing_libraries"]:
        evidence = f"{binary.path} needs {name}, which neither torch {machine.torch} nor the system has"
        if is_torch_library(name):
            yield Finding("torch-variant-library-missing", evidence, fix)
        elif is_supplied(name):
            yield Finding("cuda-runtime-missing", evidence, fix)
        else:
            yield Finding("library-missing", evidence, f"Install {name}, or add its folder to LD_LIBRARY_PATH.")
    if versions := report["missing_versions"]:
        evidence = f"{binary.path} needs {', '.join(versions)}, which the libstdc++ of this Python does not have"
        fix = f"Update libstdc++ (in conda: `conda install -c conda-forge libstdcxx-ng`), or {_rebuild(machine)}"
        yield Finding("libstdcxx-too-old", evidence, fix)
    if report["lacks_driver"]:
        yield Finding("no-driver", f"{binary.path} loads only with the NVIDIA driver", "Install it.", "warning")


def _symbols(binary: Binary, report: Mapping[str, Any], machine: Interpreter) -> Iterator[Finding]:
    # A glibc or libstdc++ that is too old is reported as that.
    missing = {
        symbol: name
        for symbol, name in report["missing_symbols"].items()
        if not (binary.undefined.get(symbol) or "").startswith(("GLIBC", "CXXABI_"))
    }
    fix = _other_wheel(machine)
    if torch := [name for symbol, name in missing.items() if _FROM_TORCH.match(symbol)]:
        evidence = f"{binary.path} needs symbols that torch {machine.torch} does not have: {some_of(torch)}"
        yield Finding("torch-abi-mismatch", evidence, fix)
    if any(map((_OLD_STRINGS if machine.cxx11_abi else _NEW_STRINGS).search, torch)):
        theirs, ours = int(not machine.cxx11_abi), int(bool(machine.cxx11_abi))
        evidence = f"{binary.path} was built with _GLIBCXX_USE_CXX11_ABI={theirs}, and this torch with {ours}"
        yield Finding("cxx11-abi-mismatch", evidence, fix)
    if python := [name for name in missing if name.startswith(("Py", "_Py"))]:
        evidence = f"{binary.path} needs symbols that Python {machine.python} does not have: {some_of(python)}"
        yield Finding(
            "python-mismatch", evidence, f"Take the wheel for Python {machine.python}, or {_rebuild(machine)}"
        )
    others = sorted(set(missing.values()) - {*torch, *python})
    if others and not report["missing_libraries"]:
        evidence = f"{binary.path} needs symbols that none of its libraries has: {some_of(others)}"
        fix = f"Its build left out a source or a library, or had a newer one. Mend that, and {_rebuild(machine)}"
        yield Finding("symbol-missing", evidence, fix)
