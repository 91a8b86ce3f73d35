"""dist/ folders to publish: the real saxpy wheel under other versions, tags and requirements, with no compile."""

import json
import re
import zipfile

from support.projects import build_record, wheel_of
from support.tool import REPOSITORY
from torchmatrix.files.atomic import file_sha256
from torchmatrix.wheels.wheel import Wheel, unpacked


def add_wheel(
    dist, project, version="1.0", *, number=0, python="3.11", tag=None, fields=(), files=None, tests="passed"
):
    """`project` is saxpy, built and tested. `tests` is the status of the one run, or None. Returns the wheel."""
    record = build_record(project)
    version, combination = f"{version}+cu124.torch2.6.0", f"cu124-torch2.6.0-py{python.replace('.', '')}"
    folder = dist / combination / "saxpy"
    folder.mkdir(parents=True, exist_ok=True)
    with unpacked(wheel_of(project)) as wheel:
        *_, pythons, abi, platform = wheel.file_name.removesuffix(".whl").split("-")
        tag = f"{tag or f'{pythons}-{abi}'}-{platform}"
        _set(wheel.dist_info / "METADATA", "Version", [version, *fields])
        _set(wheel.dist_info / "WHEEL", "Tag", [tag, *([f"Build: {number}"] if number else [])])
        _make_true(wheel, tag)
        wheel.dist_info.rename(wheel.root / f"saxpy-{version}.dist-info")
        for path, text in (files or {}).items():
            (wheel.root / path).parent.mkdir(parents=True, exist_ok=True)
            (wheel.root / path).write_text(text)
        file = Wheel("-".join(filter(None, ["saxpy", version, str(number or ""), f"{tag}.whl"])), wheel.root).pack(
            folder
        )
    sha256 = file_sha256(file)
    record |= {"id": combination, "python": python, "wheel": file.name, "package_version": version, "sha256": sha256}
    (folder / "build.json").write_text(json.dumps(record))
    run = json.loads((wheel_of(project).parent / "evidence.json").read_text())[0]
    run |= {"id": combination, "wheel_sha256": sha256, "tested_sha256": sha256, "status": tests}
    run |= {"gpu": None, "arch": None, "level": None}
    (folder / "evidence.json").write_text(json.dumps([run] if tests else []))
    return file


def snapshot(folder):
    """Changes when any file below it is added, removed or written, but for Python's own bytecode."""
    files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts and not path.is_dir())
    return {str(path.relative_to(folder)): ((status := path.lstat()).st_ino, status.st_mtime_ns) for path in files}


def _make_true(wheel, tag):
    """As far as an audit can tell. For abi3, a library that needs no Python takes the module's place."""
    (module,) = wheel.root.glob("saxpy/*.so")
    if "-abi3-" in tag:
        module.unlink()
        with zipfile.ZipFile(REPOSITORY / "tests/stored/1/bundle/tests.pyz") as bundle:
            (name,) = (name for name in bundle.namelist() if name.endswith(".whl"))
            module.with_name("kernel.so").write_bytes(zipfile.ZipFile(bundle.open(name)).read("tiny/kernel.so"))
    elif tag.startswith("cp312"):
        module.rename(module.with_name(module.name.replace("311", "312")))


def _set(file, name, lines):
    file.write_text(re.sub(rf"(?m)^{name}: .*", lambda _: f"{name}: " + "\n".join(lines), file.read_text(), count=1))
