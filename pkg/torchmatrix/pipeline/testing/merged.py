"""`test --merged`: find the merged wheel that an installer would take in place of a combination's own."""

from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from torchmatrix.errors import BadInput
from torchmatrix.records.build import Built
from torchmatrix.wheels.merged import merged_in
from torchmatrix.wheels.tags import admits, specificity
from torchmatrix.wheels.wheel import unpacked


def merged_wheel(folder: Path, built: Built) -> Path:
    record, ranked = built.record, []
    release = parse_wheel_filename(record.wheel)[1].public
    for file in sorted(folder.glob("*.whl")):
        try:
            name, version, build, tags = parse_wheel_filename(file.name)
        except InvalidWheelFilename:
            continue
        if (name, str(version)) == (record.package, release) and admits(tags, record.python):
            ranked.append((specificity(tags), build, file))
    fix = f"Run `torchmatrix merge --to {folder}` with this combination."
    if not ranked:
        raise BadInput(f"{folder} has no merged wheel of {record.package} {release} for Python {record.python}", fix)
    with unpacked(file := max(ranked)[2]) as wheel:
        merged = merged_in(wheel)
    if merged is None or all(build.sha256 != record.sha256 for build in merged.builds):
        raise BadInput(f"{file} does not hold {built.wheel} as it is now", fix)
    return file
