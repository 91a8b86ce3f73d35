"""Resolve and install Python packages, with uv."""

import sys
from collections.abc import Iterable
from pathlib import Path

from torchmatrix.errors import BadInput, CheckFailed, MachineLacks, TorchmatrixError
from torchmatrix.files.toml import read_toml
from torchmatrix.host import network, process
from torchmatrix.host.cache import cache_folder, scratch_folder
from torchmatrix.host.process import Argv, Log
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.packages.recipe import PypiRequest

_ADVICE = "Check the network, or name a mirror in PIP_INDEX_URL or TORCHMATRIX_TORCH_INDEX. Then run this again."
# The settings of uv that say how to reach an index. The others could change what is installed, or where.
_UV_ACCESS = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX", "UV_HTTP_", "UV_KEYRING", "UV_INSECURE", "UV_OFFLINE")


def resolve_pypi(request: PypiRequest, preferred: Pins, agreed: Pins) -> Pins:
    """Resolve a request to pins.

    Versions in `preferred` are kept where they still fit, and those in `agreed` always.
    """
    target = ["--python-version", request.python, "--python-platform", f"x86_64-{request.platform}"]
    compile_ = ["pip", "compile", "--quiet", "--python", sys.executable, *target, *_indexes(request)]
    with scratch_folder() as scratch:
        # The first pass has torch in it, so that a package like torchvision gets the version that suits. The second
        # leaves out torch and whatever only torch needs.
        with_torch = [*request.specs, *([f"torch=={request.beside_torch}"] if request.beside_torch else [])]
        versions = _write(scratch / "versions.txt", preferred)
        first = [_write(scratch / "all.in", with_torch), "-c", _write(scratch / "agreed.txt", agreed), "-o", versions]
        second = [_write(scratch / "own.in", request.specs), "-c", versions, "-o", str(scratch / "pylock.toml")]
        if not any(spec.startswith("torch==") for spec in request.specs):
            second += ["--excludes", _write(scratch / "excluded.txt", ["torch"])]
        for arguments in (first, second):
            finished = run_uv([*compile_, *arguments], process.discard, scratch)
            if finished.code:
                raise _failure(f"cannot resolve {', '.join(request.specs)} for Python {request.python}", finished)
        packages = read_toml(scratch / "pylock.toml").get("packages", [])
    pins = {}
    for package in packages:
        files = package.get("wheels") or [package["sdist"]]
        hashes = sorted({file["hashes"]["sha256"] for file in files if "sha256" in file.get("hashes", {})})
        if not hashes:
            raise MachineLacks(f"the index gives no SHA-256 for {package['name']}", "Use an index that has hashes.")
        pins[f"{package['name']}=={package['version']}"] = " ".join(hashes)
    return pins


def make_venv(folder: Path, python: Path, pins: Pins, torch: PypiRequest, log: Log) -> None:
    with scratch_folder() as scratch:
        listed = _write(scratch / "pins.txt", requirement_lines(pins))
        install = ["pip", "install", "--python", str(folder), "--require-hashes", "--no-deps", "-r", listed]
        for arguments in (["venv", "--quiet", "--python", str(python), str(folder)], install + _indexes(torch)):
            finished = run_uv(arguments, log, scratch)
            if finished.code:
                raise _failure("cannot install torch and the build tools", finished)


def requirement_lines(pins: Pins) -> list[str]:
    return [" --hash=sha256:".join([name, *hashes.split()]) for name, hashes in pins.items()]


def run_uv(arguments: Argv, log: Log, cwd: Path) -> process.Finished:
    from uv import find_uv_bin

    variables = {
        name: value
        for name, value in network.host_variables().items()
        if not name.startswith(("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")) or name.startswith(_UV_ACCESS)
    }
    variables |= {
        "UV_CACHE_DIR": str(cache_folder("downloads/pypi")),
        "UV_NO_CONFIG": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_WRAP": "1",
        "NO_COLOR": "1",
    }
    return process.run([find_uv_bin(), *arguments], log, env=variables, cwd=cwd)


def _indexes(request: PypiRequest) -> list[str]:
    if not request.torch_build:
        return []
    index = network.torch_index()
    if index is None:
        cause = f"{request.specs[0]} is not on PyPI, and TORCHMATRIX_TORCH_INDEX is `none`"
        raise MachineLacks(cause, "Unset that variable, or set it to a mirror of PyTorch's index.")
    # PyTorch's index also has old copies of common packages, which must not hide PyPI's.
    return ["--index", f"{index}/{request.torch_build}", "--index-strategy", "unsafe-best-match"]


def _failure(what: str, finished: process.Finished) -> TorchmatrixError:
    lines = finished.tail.splitlines()
    start = next((index for index, line in enumerate(lines) if line.lstrip().startswith(("error", "\u00d7"))), 0)
    cause = f"{what}:\n" + "\n".join(lines[start:])
    if "Hash mismatch" in cause:
        fix = "The index or matrix.lock has been changed. If you trust the index, run `torchmatrix lock --upgrade`."
        return CheckFailed(cause, fix)
    if "No solution found" in cause:
        return BadInput(cause, "Check `build.requires`, `test.requires` and the project's own build requirements.")
    return MachineLacks(cause, _ADVICE)


def _write(path: Path, lines: Iterable[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)
