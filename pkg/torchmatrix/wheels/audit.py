"""The checks that apply to any wheel. Each yields a message for every problem that it finds."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename

from torchmatrix.compat.arch import GpuCode
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.manylinux import claimed_glibc, foreign_libraries, lowest_policy, policy_for
from torchmatrix.wheels.merged import Merged, MergedBuild, merged_in
from torchmatrix.wheels.python_abi import tag_problems
from torchmatrix.wheels.supplied import is_supplied
from torchmatrix.wheels.wheel import Wheel

# An extension may have no kernels, and run those of NVIDIA's libraries, or torch's through THC's C functions.
_OTHERS_KERNELS = re.compile(r"cu(fft|blas|sparse|solver|rand|dnn)[A-Z]|THCState_getCurrentStream$")


@dataclass(frozen=True)
class Audit:
    binaries: list[Binary]
    problems: list[str]
    merged: Merged | None = None

    @property
    def builds(self) -> list[tuple[MergedBuild, GpuCode]]:
        """Those of a merged wheel, each with its own GPU code."""
        merged = self.merged
        return (
            [(each, Audit(merged.binaries_of(each, self.binaries), []).code) for each in merged.builds]
            if merged
            else []
        )

    @property
    def code(self) -> GpuCode:
        return reduce(or_, (binary.code for binary in self.binaries), GpuCode())

    @property
    def glibc(self) -> str | None:
        """The oldest glibc that the wheel's symbols allow."""
        policy = lowest_policy(self.binaries)
        return policy.glibc if policy else None


def audit_wheel(wheel: Wheel) -> Audit:
    checks = (_gpu_code, _names, _record, _search_paths, _bundled, _platform, _python)
    problems, merged = [problem for check in checks for problem in check(wheel)], merged_in(wheel)
    return Audit(wheel.binaries, [*problems, *(_builds(wheel, merged) if merged else ())], merged)


def _gpu_code(wheel: Wheel) -> Iterator[str]:
    if not _uses_gpu(wheel.binaries):
        yield "the wheel holds no GPU code: its CUDA sources were not compiled, or were not packed"


def _builds(wheel: Wheel, merged: Merged) -> Iterator[str]:
    for build in merged.builds:
        if not _uses_gpu(merged.binaries_of(build, wheel.binaries)):
            yield f"the build {build.label} is missing, or holds no GPU code"


def _uses_gpu(binaries: list[Binary]) -> bool:
    symbols = (symbol for binary in binaries for symbol in (*binary.undefined, *binary.defined))
    return any(binary.entries for binary in binaries) or any(map(_OTHERS_KERNELS.match, symbols))


def _names(wheel: Wheel) -> Iterator[str]:
    name, version, build, tags = parse_wheel_filename(wheel.file_name)
    metadata, facts = wheel.headers("METADATA"), wheel.headers("WHEEL")
    folder_name, _, folder_version = wheel.dist_info.name.removesuffix(".dist-info").rpartition("-")
    claims = {
        "METADATA": (metadata.get("Name", ""), metadata.get("Version", "")),
        "the .dist-info folder": (folder_name, folder_version),
    }
    for where, (its_name, its_version) in claims.items():
        if (canonicalize_name(its_name), canonicalize_version(its_version)) != (name, canonicalize_version(version)):
            yield f"the file is named {name} {version}, but {where} says {its_name} {its_version}"
    listed = [text.strip() for text in facts.get_all("Tag", [])]
    if tags != {tag for text in listed if text.count("-") == 2 for tag in parse_tag(text)}:
        yield f"the file is tagged {', '.join(sorted(map(str, tags)))}, but WHEEL says {', '.join(listed) or 'nothing'}"
    if "".join(map(str, build)) != facts.get("Build", ""):
        yield "the build tag in the file's name differs from WHEEL's"


def _record(wheel: Wheel) -> Iterator[str]:
    file = wheel.dist_info / "RECORD"
    if not file.is_file():
        yield "RECORD is missing"
        return
    lines = file.read_text(encoding="utf-8", errors="replace").replace("\0", "").splitlines()
    listed = {row[0]: tuple(row[1:]) for row in csv.reader(lines) if row and not row[0].endswith("/")}
    real = wheel.record_rows()
    for path in sorted(listed.keys() | real.keys()):
        if path not in real:
            yield f"RECORD lists {path}, which is not in the wheel"
        elif path not in listed and not path.endswith(("/RECORD.jws", "/RECORD.p7s")):
            yield f"RECORD does not list {path}"
        elif path in listed and real[path][0] and listed[path] not in (real[path], (real[path][0], "")):
            yield f"RECORD has another SHA-256 or size for {path}"


def _search_paths(wheel: Wheel) -> Iterator[str]:
    for binary in wheel.binaries:
        if paths := [path for path in binary.search_paths if not path.startswith(("$ORIGIN", "${ORIGIN}"))]:
            yield f"the RPATH of {binary.path} names folders of the machine that built it: {':'.join(paths)}"


def _bundled(wheel: Wheel) -> Iterator[str]:
    for binary in wheel.binaries:
        if is_supplied(binary.path) and "libgomp" not in binary.path:
            yield f"{binary.path} is bundled, although torch or the driver supplies it"


def _platform(wheel: Wheel) -> Iterator[str]:
    platforms = sorted({tag.platform for tag in parse_wheel_filename(wheel.file_name)[3]})
    for binary in wheel.binaries:
        if not all("linux" in platform and platform.endswith(binary.machine) for platform in platforms):
            yield f"the tag {'.'.join(platforms)} is not true: {binary.path} is for Linux on {binary.machine}"
        if binary.needs_glibc and (musl := [platform for platform in platforms if platform.startswith("musllinux")]):
            yield f"the tag {'.'.join(musl)} is not true: {binary.path} needs glibc"
    claims = {platform: glibc for platform in platforms if (glibc := claimed_glibc(platform)) and "x86_64" in platform}
    for platform, glibc in claims.items():
        if excess := policy_for(glibc).excess(wheel.binaries):
            yield f"the tag {platform} is not true: the wheel needs {', '.join(excess)}"
    if claims and (foreign := foreign_libraries(wheel.binaries)):
        yield (
            f"the wheel needs {', '.join(foreign)}, which neither a manylinux system nor torch has: "
            "link it statically, or pack it into the wheel"
        )


def _python(wheel: Wheel) -> Iterator[str]:
    tags = sorted(parse_wheel_filename(wheel.file_name)[3], key=str)
    yield from dict.fromkeys(problem for tag in tags for problem in tag_problems(tag, wheel.binaries))
