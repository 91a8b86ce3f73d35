"""Whether an extension fits an interpreter, its torch and its machine. None of the extension's code is run."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.compat.versions import order
from torchmatrix.diagnose.machine import torch_findings
from torchmatrix.inside.shared.build_choice import none_fits
from torchmatrix.inside.shared.probing import LinkageRequest, LoadReport
from torchmatrix.interpreter.extension import Extension
from torchmatrix.interpreter.finding import Finding
from torchmatrix.interpreter.fit import WheelNeeds, build_it_here, misfits, take_other_pythons, take_other_torchs
from torchmatrix.interpreter.installed import readable
from torchmatrix.interpreter.probe import Interpreter, ask
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.linkage import binary_needs, some_of
from torchmatrix.wheels.manylinux import claimed_glibc
from torchmatrix.wheels.merged import Merged
from torchmatrix.wheels.stable_abi import is_stable
from torchmatrix.wheels.supplied import is_supplied, is_torch_library
from torchmatrix.wheels.tags import abi_tag

_FROM_TORCH = re.compile(
    r"_Z(?:T[ISV]|GV)?N[KRO]*(?:2at|3c10|4c10d|6caffe2|5torch|8pybind11)|THP|TH[A-Z]|aoti_torch_|torch_"
)
"""Matches torch's symbols by their own namespace, so a project's function that takes a tensor does not match."""
_NEW_STRINGS = re.compile(r"std::__cxx11::|\[abi:cxx11\]")
_OLD_STRINGS = re.compile(r"std::(?:string\b|basic_string<)")


def check_fit(extension: Extension, machine: Interpreter) -> list[Finding]:
    reports = {}
    if machine.torch and extension.binaries:
        pairs = zip(extension.binaries, binary_needs(extension.binaries), strict=True)
        asked = [replace(needs, folders=_search_folders(each, extension.places[each.path])) for each, needs in pairs]
        reports = ask(Path(machine.executable), LinkageRequest(asked)).binaries
    return fit_findings(extension, machine, reports)


def fit_findings(extension: Extension, machine: Interpreter, reports: Mapping[str, LoadReport]) -> list[Finding]:
    """Everything that keeps the extension from working here. `reports` holds the loader's answer for each binary."""
    if extension.merged and not extension.build:
        return [*torch_findings(machine), *_no_build(extension.merged, machine)]
    findings = [*torch_findings(machine), *_files(extension, machine)]
    # Do not repeat what was reported above: a driver too old for torch, or a wheel with no GPU code at all.
    said = {"driver-too-old"} & {finding.cause for finding in findings}
    said |= set() if extension.code else {"no-kernel-image"}
    findings += [each for each in misfits(_declared_needs(extension, machine), machine) if each.cause not in said]
    if all(finding.cause != "python-mismatch" for finding in findings):
        findings += _module_names(extension, machine)
    findings += _gpu_code(extension, machine)
    for binary in extension.binaries:
        if binary.path in reports:
            findings += _libraries(binary, reports[binary.path], machine)
            findings += _symbols(binary, reports[binary.path], machine)
    return findings


def _no_build(merged: Merged, machine: Interpreter) -> Iterator[Finding]:
    if torch := machine.torch_build:
        evidence, ways = none_fits(merged.model_dump(), torch)
        yield Finding("torch-abi-mismatch", evidence, " ".join(ways))


def _declared_needs(extension: Extension, machine: Interpreter) -> WheelNeeds:
    versions = (version for binary in extension.binaries for version in binary.versions)
    glibcs = [version.removeprefix("GLIBC_") for version in versions if re.match(r"GLIBC_[0-9]", version)]
    glibcs.append(min((claimed_glibc(tag.platform) or "0" for tag in extension.tags), key=order, default="0"))
    torch = [
        str(need.specifier)
        for need in readable(extension.metadata.get_all("Requires-Dist", []))
        if canonicalize_name(need.name) == "torch"
        and (not need.marker or need.marker.evaluate({**machine.markers, "extra": ""}))
    ]
    return WheelNeeds(
        tags=extension.tags,
        requires_python=extension.metadata.get("Requires-Python", ""),
        processors=frozenset(binary.machine for binary in extension.binaries),
        glibc=max(glibcs, key=order),
        torch=TorchVersions(SpecifierSet(",".join(torch))),
        cuda=extension.cuda,
        cxx11_abi=None,
        code=extension.code,
        is_stable=is_stable(extension.binaries),
    )


def _module_names(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    abi = abi_tag(machine.abi)
    modules = [match for each in extension.binaries if (match := re.search(r"\.(cpython-[^.]+)\.so$", each.path))]
    if modules and all(abi_tag(match[1]) != abi for match in modules):
        evidence = f"{modules[0].string} is not for Python {machine.python} ({abi})"
        yield Finding("python-mismatch", evidence, take_other_pythons(machine))


def _gpu_code(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    if extension.code and not machine.gpus:
        evidence = f"no GPU is visible here, so its GPU code was not checked: it holds {extension.code}"
        yield Finding("no-gpu", evidence, "Run this again where it is to be used.", "warning")
    for gpu in (gpu for gpu in dict.fromkeys(machine.gpus) if extension.code.runs_on(gpu.arch)):
        card, fix = f"the {gpu.name} ({gpu.arch})", f"Take a wheel with {gpu.arch}, or {build_it_here(machine)}"
        for binary in extension.binaries:
            if binary.code and not binary.code.runs_on(gpu.arch):
                evidence = f"{binary.path} has no code for {card}, though others have: it holds {binary.code}"
                yield Finding("no-kernel-image", evidence, fix, "warning")


def _search_folders(binary: Binary, file: Path) -> list[str]:
    folders = (re.sub(r"^\$\{?ORIGIN\}?", lambda _: str(file.parent), path) for path in binary.search_paths)
    return [os.path.normpath(folder) for folder in folders]


def _files(extension: Extension, machine: Interpreter) -> Iterator[Finding]:
    for damage in extension.damaged:
        yield Finding("binary-damaged", f"cannot read {damage}", f"Install {extension.name} again.")
    if not extension.binaries and not extension.damaged:
        evidence = f"{extension.name} has no compiled module"
        yield Finding("extension-not-built", evidence, f"If it should have one, {build_it_here(machine)}")
    elif extension.binaries and not extension.code:
        evidence = f"{extension.name} holds no GPU code"
        yield Finding("built-without-gpu-support", evidence, f"If it has CUDA sources, {build_it_here(machine)}")


def _libraries(binary: Binary, report: LoadReport, machine: Interpreter) -> Iterator[Finding]:
    fix = take_other_torchs(machine)
    for name in report.missing_libraries:
        evidence = f"{binary.path} needs {name}, which neither torch {machine.torch} nor the system has"
        if is_torch_library(name):
            yield Finding("torch-variant-library-missing", evidence, fix)
        elif is_supplied(name):
            yield Finding("cuda-runtime-missing", evidence, fix)
        else:
            yield Finding("library-missing", evidence, f"Install {name}, or add its folder to LD_LIBRARY_PATH.")
    if versions := report.missing_versions:
        evidence = f"{binary.path} needs {', '.join(versions)}, which the libstdc++ of this Python does not have"
        fix = f"Update libstdc++ (in conda: `conda install -c conda-forge libstdcxx-ng`), or {build_it_here(machine)}"
        yield Finding("libstdcxx-too-old", evidence, fix)
    if report.lacks_driver:
        yield Finding("no-driver", f"{binary.path} loads only with the NVIDIA driver", "Install it.", "warning")


def _symbols(binary: Binary, report: LoadReport, machine: Interpreter) -> Iterator[Finding]:
    # Symbols that are missing because glibc or libstdc++ is too old are reported under those causes instead.
    missing = {
        symbol: name
        for symbol, name in report.missing_symbols.items()
        if not (binary.undefined.get(symbol) or "").startswith(("GLIBC", "CXXABI_"))
    }
    fix = take_other_torchs(machine)
    if torch := [name for symbol, name in missing.items() if _FROM_TORCH.match(symbol)]:
        evidence = f"{binary.path} needs symbols that torch {machine.torch} does not have: {some_of(torch)}"
        yield Finding("torch-abi-mismatch", evidence, fix)
    if any(map((_OLD_STRINGS if machine.cxx11_abi else _NEW_STRINGS).search, torch)):
        theirs, ours = int(not machine.cxx11_abi), int(bool(machine.cxx11_abi))
        evidence = f"{binary.path} was built with _GLIBCXX_USE_CXX11_ABI={theirs}, and this torch with {ours}"
        yield Finding("cxx11-abi-mismatch", evidence, fix)
    if python := [name for name in missing if name.startswith(("Py", "_Py"))]:
        evidence = f"{binary.path} needs symbols that Python {machine.python} does not have: {some_of(python)}"
        yield Finding("python-mismatch", evidence, take_other_pythons(machine))
    others = sorted(set(missing.values()) - {*torch, *python})
    if others and not report.missing_libraries:
        evidence = f"{binary.path} needs symbols that none of its libraries has: {some_of(others)}"
        fix = f"Its build left out a source or a library, or had a newer one. Mend that, and {build_it_here(machine)}"
        yield Finding("symbol-missing", evidence, fix)
