"""One package in one environment: compile, label, audit."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename

from torchmatrix import __version__
from torchmatrix.compat.arch import names
from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import Steps, open_steps
from torchmatrix.errors import CheckFailed
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host.failures import full_disk, place_of_work, tells_of_full_disk
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.project import LocalProject
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.compiler_cache import PackageCache, compiler_cache, kept_folder
from torchmatrix.pipeline.building.loading import Loader
from torchmatrix.pipeline.building.toolchain import CompileOptions, toolchain_job, wheel_variables
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Task
from torchmatrix.records.build import Adjustment, BaseRecord, BinaryRecord, BuildRecord, Built, FileTime, SourceRecord
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source
from torchmatrix.wheels.audit import Audit, audit_wheel
from torchmatrix.wheels.gate import gate_problems, gate_warnings
from torchmatrix.wheels.label import Label, label_wheel
from torchmatrix.wheels.linkage import linkage_problems, unloaded
from torchmatrix.wheels.supplied import supply_warnings
from torchmatrix.wheels.wheel import unpacked


@dataclass(frozen=True)
class WheelSpec:
    """What to make."""

    combination: Combination
    source: Source
    package: Package
    settings: BuildSettings
    inputs: str = ""
    inputs_but_python: str = ""


def make_wheel(spec: WheelSpec, prepared: Prepared, options: CompileOptions, task: Task, folder: Path) -> Built:
    """The wheel is left in `folder`, and its record is returned, only if it passes the audit."""
    with open_steps(prepared.environment, Access(network=spec.settings.network)) as steps:
        with task.stage("compile"):
            raw, compiled = _compile(spec, steps, options, task)
        with task.stage("label"):
            cache = kept_folder("deflated") if options.uses_cache else None
            wheel = label_wheel(raw, _label(spec, prepared, compiled), folder, task.warn, cache)
        with task.stage("audit"):
            # No pin stands for the system's libraries.
            loader = Loader(prepared, steps, uses_cache=options.uses_cache and not spec.settings.apt)
            audit, torch, warnings = _audit(wheel, spec, compiled, loader, task)
    name, version, _, _ = parse_wheel_filename(wheel.name)
    combination, times = spec.combination, compiled["compiles"]
    record = BuildRecord(
        id=combination.id,
        package=name,
        package_version=str(version),
        wheel=wheel.name,
        sha256=file_sha256(wheel),
        cuda=combination.cuda,
        torch=combination.torch,
        python=combination.python,
        cxx11_abi=torch["cxx11_abi"],
        glibc=str(audit.glibc),
        sass=names(audit.code.sass),
        ptx=names(audit.code.ptx),
        binaries=[BinaryRecord(path=b.path, sass=names(b.code.sass), ptx=names(b.code.ptx)) for b in audit.binaries],
        source=_source_record(spec),
        compiled_sha256=_compiled_sha256(spec, compiled),
        scm_version=spec.package.scm.version if spec.package.scm else None,
        torchmatrix=__version__,
        engine=prepared.environment.engine,
        base=BaseRecord(**asdict(prepared.environment.base)),
        gcc=compiled["gcc"],
        nvcc=compiled["nvcc"],
        plain=options.plain,
        adjustments=_adjustments(compiled),
        warnings=warnings,
        compile_cpu_seconds=round(sum(item["cpu_seconds"] for item in times), 2),
        stages=task.seconds,
        files=[FileTime(**{field: item[field] for field in FileTime.model_fields}) for item in times],
        built_as=combination.id,
        inputs=spec.inputs,
        inputs_but_python=spec.inputs_but_python,
        unlocked=prepared.unlocked,
        pins=dict(prepared.pins),
    )
    return Built(folder, record)


def _compile(spec: WheelSpec, steps: Steps, options: CompileOptions, task: Task) -> tuple[Path, dict[str, Any]]:
    package = spec.package
    job = toolchain_job(spec.combination, spec.settings, options, wheel_variables())
    job["package"] = asdict(package)
    if package.scm and package.scm.warning and "SETUPTOOLS_SCM_PRETEND_VERSION" not in spec.settings.env:
        task.warn(package.scm.warning)
    steps.send(spec.source.tree, "source")
    shelf = PackageCache(spec.combination.cuda, package.name)
    with compiler_cache(shelf, steps, task.warn) if options.uses_cache else nullcontext():
        compiled = steps.call("build", job, task.log, options.timeout)
    for adjustment in _adjustments(compiled):
        say = task.reporter.warn if adjustment.kind in ("capability", "warps") else task.reporter.note
        say(f"{task.name}: adjusted: {adjustment.note}")
    if compiled["wheel"] is None:
        if compiled.get("refusal"):
            raise CheckFailed(*compiled["refusal"])
        failure = task.failure("the build failed")
        said = tells_of_full_disk(failure.cause)
        raise full_disk(place_of_work(steps.environment.engine), said) if said else failure
    raw = steps.scratch / Path(compiled["wheel"]).name
    steps.workspace.copy_out(f"wheel/{raw.name}", raw)
    return raw, compiled


def _label(spec: WheelSpec, prepared: Prepared, compiled: dict[str, Any]) -> Label:
    combination = spec.combination
    # Nothing that varies between runs or with a file that the build did not use, or the bytes would too.
    provenance = {
        "version": 1,
        "cuda": combination.cuda,
        "torch": combination.torch,
        "source": _source_record(spec).model_dump() | {"sha256": _compiled_sha256(spec, compiled)},
        "toolchain": {"gcc": compiled["gcc"], "nvcc": compiled["nvcc"], "packages": prepared.pins["compilers"]},
        "adjustments": [item.model_dump() for item in _adjustments(compiled) if item.kind != "memory"],
    }
    return Label(
        combination.label, combination.cuda, combination.torch, combination.python, spec.settings.number, provenance
    )


def _audit(
    wheel: Path, spec: WheelSpec, compiled: dict[str, Any], loader: Loader, task: Task
) -> tuple[Audit, dict[str, Any], list[str]]:
    with unpacked(wheel) as contents:
        audit = audit_wheel(contents)
        hashes = [file_sha256(contents.root / binary.path) for binary in audit.binaries]
    seen = {sha256: item["targets"] for item in compiled["compiles"] for sha256 in item["entries"]}
    problems = [*audit.problems, *gate_problems(audit, seen)]
    torch: dict[str, Any] = {}
    # A binary that failed those checks may come from anywhere, so it is not loaded.
    if not problems:
        torch = loader.load(wheel, audit.binaries, hashes, task.log)
        problems = linkage_problems(torch) or _other_torch(torch, spec.combination)
    for problem in problems:
        task.log(f"audit: {problem}")
    if problems:
        raise CheckFailed("the wheel failed its audit:" + "".join(f"\n- {problem}" for problem in problems))
    warnings = [*gate_warnings(audit, seen, spec.combination.code), *unloaded(torch)]
    needed = [name for binary in audit.binaries for name in binary.needed]
    warnings += supply_warnings(needed, spec.combination.torch, spec.combination.cuda)
    if installed := ", ".join(compiled["installed"]):
        warnings.append(f"the project installed {installed} for this build alone, unpinned; `build.requires` pins it")
    if not compiled["nvcc"].startswith(f"{spec.combination.cuda}."):
        warnings.append(f"nvcc {compiled['nvcc']} compiled this wheel, and its torch has CUDA {spec.combination.cuda}")
    for warning in warnings:
        task.warn(warning)
    return audit, torch, warnings


def _other_torch(found: dict[str, Any], combination: Combination) -> list[str]:
    if (found["torch"].partition("+")[0], found["cuda"]) == (combination.torch, combination.cuda):
        return []
    return [f"the environment has torch {found['torch']} for CUDA {found['cuda']}, so the label would not be true"]


def _adjustments(compiled: dict[str, Any]) -> list[Adjustment]:
    files: dict[tuple[str, str], set[str]] = {}
    for item in compiled["adjustments"]:
        files.setdefault((item["kind"], item["note"]), set()).add(item["file"])
    return [
        Adjustment(kind=kind, note=note, files=sorted(filter(None, files[kind, note]))) for kind, note in sorted(files)
    ]


def _compiled_sha256(spec: WheelSpec, compiled: dict[str, Any]) -> str:
    return spec.source.tree.only(item["file"] for item in compiled["compiles"]).sha256


def _source_record(spec: WheelSpec) -> SourceRecord:
    source = spec.source
    is_local = isinstance(source.project, LocalProject)
    return SourceRecord(
        # A path on the builder's machine means nothing elsewhere.
        project=("sdist" if source.revision else "folder") if is_local else str(source.project),
        subdirectory=spec.package.subdirectory,
        sha256=source.tree.sha256,
        revision=source.revision,
        patches=dict(source.patches),
    )
