"""Resolve and install Python packages, with uv."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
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
_ERROR = re.compile(r"^ *(error|\u00d7)", re.MULTILINE)
# uv also says "Failed to build" of a download that fails, so only the cause that follows tells the two apart.
_BUILD = re.compile(r"Failed to (?:download and )?build `([^`]+)`")
_BUILD_CAUSE = re.compile(r"The build backend returned an error|unsatisfiable")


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
    opening: list[str] = []

    def watch(line: str) -> None:
        # The error and its causes end at the first empty line.
        if opening[-1] if opening else _ERROR.match(line):
            opening.append(line.rstrip())
        log(line)

    finished = process.run([find_uv_bin(), *arguments], watch, env=variables, cwd=cwd)
    # uv names a package before it quotes that package's build, which can be longer than the tail.
    if (start := "\n".join(opening).strip()) not in finished.tail:
        return replace(finished, tail=f"{start}\n...\n{finished.tail}")
    return finished


def failed_build(finished: process.Finished) -> str | None:
    """If uv failed because a package did not build: which one, and what uv said."""
    said = _from_error(finished.tail)
    cause = _BUILD_CAUSE.search(said)
    # The last is the one at fault. Any before it needed that one in order to build.
    names = _BUILD.findall(said[: cause.start()]) if cause else []
    return f"{names[-1]} failed to build from source:\n{said}" if names else None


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
    cause = f"{what}:\n{_from_error(finished.tail)}"
    if "Hash mismatch" in cause:
        fix = "The index or matrix.lock has been changed. If you trust the index, run `torchmatrix lock --upgrade`."
        return CheckFailed(cause, fix)
    kind = BadInput if "No solution found" in cause else MachineLacks
    if build := failed_build(finished):
        fix = (
            "In `build.requires` or `test.requires`, ask for a release of it that has a wheel for this Python. "
            "Or supply what its build lacks, and run this again."
        )
        return kind(f"{what}: {build}", fix)
    if kind is BadInput:
        return BadInput(cause, "Check `build.requires`, `test.requires` and the project's own build requirements.")
    return MachineLacks(cause, _ADVICE)


def _from_error(output: str) -> str:
    error = _ERROR.search(output)
    return output[error.start() if error else 0 :]


def _write(path: Path, lines: Iterable[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)
