"""What is written down about a build: the wheel's own label and provenance, and build.json."""

from dataclasses import asdict
from pathlib import Path

from packaging.utils import parse_wheel_filename

from torchmatrix import __version__
from torchmatrix.compat.arch import names
from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.diagnose.secrets import variables_without_secrets
from torchmatrix.files.atomic import file_sha256
from torchmatrix.inside.shared.building import CompileResult
from torchmatrix.matrix.placeholders import fill_placeholders
from torchmatrix.matrix.project import LocalProject
from torchmatrix.pipeline.building.audit import Passed
from torchmatrix.pipeline.building.spec import WheelSpec
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.records.build import Adjustment, BaseRecord, BinaryRecord, BuildRecord, FileTime, SourceRecord
from torchmatrix.wheels.label import Label


def build_record(
    wheel: Path,
    spec: WheelSpec,
    prepared: Prepared,
    compiled: CompileResult,
    passed: Passed,
    serves: TorchVersions,
    *,
    plain: bool,
    seconds: dict[str, float],
) -> BuildRecord:
    name, version, _, _ = parse_wheel_filename(wheel.name)
    combination, audit = spec.combination, passed.audit
    return BuildRecord(
        id=combination.id,
        package=name,
        package_version=str(version),
        wheel=wheel.name,
        sha256=file_sha256(wheel),
        cuda=combination.cuda,
        torch=combination.torch,
        torch_range=str(serves.specifier) if serves.is_range else None,
        python=combination.python,
        cxx11_abi=passed.cxx11_abi,
        glibc=str(audit.glibc),
        sass=names(audit.code.sass),
        ptx=names(audit.code.ptx),
        binaries=[BinaryRecord(path=b.path, sass=names(b.code.sass), ptx=names(b.code.ptx)) for b in audit.binaries],
        source=_source_record(spec),
        commit=spec.source.commit,
        env=variables_without_secrets(_named_variables(spec)),
        compiled_sha256=_compiled_sha256(spec, compiled),
        scm_version=spec.package.scm.version if spec.package.scm else None,
        torchmatrix=__version__,
        engine=prepared.environment.engine,
        base=BaseRecord(**asdict(prepared.environment.base)),
        gcc=compiled.gcc,
        nvcc=compiled.nvcc,
        plain=plain,
        adjustments=adjustments_of(compiled),
        warnings=passed.warnings,
        compile_cpu_seconds=round(sum(call.cpu_seconds for call in compiled.calls), 2),
        stages=seconds,
        files=[FileTime(file=c.file, how=c.how, seconds=c.seconds, cpu_seconds=c.cpu_seconds) for c in compiled.calls],
        built_as=combination.id,
        inputs=spec.inputs,
        inputs_but_python=spec.inputs_but_python,
        unlocked=prepared.unlocked,
        pins=dict(prepared.pins),
    )


def label_for(spec: WheelSpec, prepared: Prepared, compiled: CompileResult, serves: TorchVersions) -> Label:
    combination, source = spec.combination, _source_record(spec)
    # Provenance goes into the wheel, so it must not vary between runs, or with files that the build did not use.
    provenance = {
        "version": 1,
        "cuda": combination.cuda,
        "torch": combination.torch,
        **({"torch_range": str(serves.specifier)} if serves.is_range else {}),
        "source": source.model_dump() | {"sha256": _compiled_sha256(spec, compiled)},
        "toolchain": {"gcc": compiled.gcc, "nvcc": compiled.nvcc, "packages": prepared.pins["compilers"]},
        "adjustments": [item.model_dump() for item in adjustments_of(compiled) if item.kind != "memory"],
    }
    return Label(
        combination.label,
        combination.cuda,
        combination.torch,
        serves,
        combination.python,
        spec.settings.number,
        provenance,
        source.install_command if spec.settings.mend.torch_check else None,
    )


def adjustments_of(compiled: CompileResult) -> list[Adjustment]:
    files: dict[tuple[str, str], set[str]] = {}
    for item in compiled.mendings:
        files.setdefault((item.kind, item.note), set()).add(item.file)
    return [
        Adjustment(kind=kind, note=note, files=sorted(filter(None, files[kind, note]))) for kind, note in sorted(files)
    ]


def _named_variables(spec: WheelSpec) -> dict[str, str]:
    return {name: fill_placeholders(value, spec.combination) for name, value in spec.settings.env.items()}


def _compiled_sha256(spec: WheelSpec, compiled: CompileResult) -> str:
    return spec.source.tree.only(item.file for item in compiled.calls).sha256


def _source_record(spec: WheelSpec) -> SourceRecord:
    source = spec.source
    is_local = isinstance(source.project, LocalProject)
    return SourceRecord(
        # A path on the builder's machine means nothing elsewhere.
        project=("sdist" if source.revision else "folder") if is_local else str(source.project),
        subdirectory=spec.package.subdirectory,
        sha256=source.tree.sha256,
        revision=source.revision,
        patches=source.patches,
    )
