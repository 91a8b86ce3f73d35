"""Compile the objects that a build.py links, and that make.sh or the README has the user compile first.

The project's own script is run, for its flags. Only its nvcc does anything: its Python and pip would build or install.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

_SCRIPT = re.compile(r"(?i)(?:.*[_-])?(?:make|build|compile|install|setup)[^/]*\.(?:ba)?sh|(?:GNU)?makefile")
_NVCC = re.compile(r"""(?<![^\s"'=;(`@])(?:(?:[\w./~-]|\$\w+|\$\{\w+\}|\$\(\w+\)|"\$\{?\w+\}?")*/)?nvcc(?![\w.=-])""")
_ABSOLUTE = re.compile(r"(?<=\s)(?!/usr/|/opt/)(?:/[\w.+-]+){3,}")
_OLD_ARCH = re.compile(r"Unsupported gpu architecture|is not defined for option .gpu-(architecture|code)")
_ARCH_FLAG = re.compile(r"(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code)(=.*)?")
_MADE: set[Path] = set()


def compile_objects(objects: list[Path], start: Path, top: Path, work: Path) -> None:
    """An object that lies among the sources is for another GPU, so it is compiled again."""
    sources = {each: _source_of(each, start) for each in objects if each.suffix == ".o"}
    for each in (each for each, source in sources.items() if source and each.exists() and each not in _MADE):
        each.unlink()
    _write_programs(work)
    for script in _scripts(start, top):
        text = script.read_text(encoding="utf-8-sig", errors="replace")
        stems = [each.name.partition(".")[0] for each in objects if not each.exists()]
        if stems and "nvcc" in text and (start in script.parents or any(stem in text for stem in stems)):
            _run(script, text, work)
    for each, source in sources.items():
        if not each.exists() and source:
            each.parent.mkdir(parents=True, exist_ok=True)
            flags = [
                "-c",
                "-o",
                str(each),
                source.name,
                "-Xcompiler",
                "-fPIC",
                "-I",
                str(each.parent),
                "-I",
                str(start),
            ]
            subprocess.run([str(work / "bin/nvcc"), *flags], cwd=source.parent, check=True)
    for each in (each for each in objects if not each.exists()):
        raise SystemExit(f"error: {each} is to be linked, but no script makes it, and no .cu file has its name")
    _MADE.update(objects)


def _source_of(target: Path, start: Path) -> Path | None:
    stem = target.name.partition(".")[0]
    names = (f"{stem}.cu", f"{stem}_kernel.cu", f"{stem}_cuda.cu")
    return next(
        (file for place in (target.parent, start) for name in names for file in sorted(place.rglob(name))), None
    )


def _scripts(start: Path, top: Path) -> list[Path]:
    """The nearest first."""
    above = [parent for parent in start.parents if parent in (top, top.parent) or top in parent.parents]
    files = [*sorted(start.glob("*")), *sorted(start.glob("*/**/*")), *(f for p in above for f in sorted(p.glob("*")))]
    return [file for file in files if _SCRIPT.fullmatch(file.name) and file.is_file()]


def _write_programs(work: Path) -> None:
    from torch.utils import cpp_extension

    python = shlex.quote(sys.executable)
    nvcc = shlex.quote(cpp_extension._join_cuda_home("bin", "nvcc"))
    includes = " ".join(shlex.quote(f"-I{work}/include/{name}") for name in ("", "TH", "THC"))
    programs = dict.fromkeys(("pip", "pip2", "pip3", "conda", "sudo", "wget", "curl", "git"), "")
    asking = f'case "$1" in -c|-|-V|--version) exec {python} "$@";; esac'
    programs.update(
        dict.fromkeys(("python", "python2", "python2.7", *(f"python3{v}" for v in ("", ".5", ".6"))), asking)
    )
    programs["rm"] = 'command -p rm -f "$@"'
    failed = shlex.quote(str(work / "failed"))
    programs["nvcc"] = f'{python} {shlex.quote(__file__)} {nvcc} {includes} "$@" || {{ : > {failed}; exit 1; }}'
    (work / "bin").mkdir(exist_ok=True)
    for name, text in programs.items():
        (work / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (work / "bin" / name).chmod(0o755)


def _run(script: Path, text: str, work: Path) -> None:
    """Its exit code says little: most such scripts go on after an error."""
    print(f"running {script} for its nvcc commands", flush=True)
    text = _ABSOLUTE.sub(lambda match: _as_here(match[0], script.parent), _NVCC.sub("nvcc", text))
    variables = {**os.environ, "PATH": f"{work}/bin:{os.environ['PATH']}"}
    if script.suffix:
        # A function is found first, whatever the script does to PATH.
        first = "".join(f'{each.name}() {{ {shlex.quote(str(each))} "$@"; }}; ' for each in (work / "bin").iterdir())
        command = ["bash", "-c", first + text, str(script)]
    else:
        (work / "Makefile").write_text(text)
        command = ["make", "--keep-going", "-f", str(work / "Makefile")]
    subprocess.run(command, cwd=script.parent, env=variables, stdin=subprocess.DEVNULL, check=False)
    if (work / "failed").exists():
        raise SystemExit(f"nvcc failed in {script}")


def _as_here(path: str, folder: Path) -> str:
    """A path into the author's own copy of the project, moved to this one."""
    parts = Path(path).parts
    if not Path(path).parent.exists():
        for tail in (Path(*parts[at:]) for at in range(1, len(parts) - 1)):
            for place in (place for place in (folder, folder.parent) if (place / tail).parent.is_dir()):
                return shlex.quote(str(place / tail))
    return path


def _nvcc(command: list[str]) -> int:
    """Run nvcc as asked. If it no longer knows the archs, run it for those that torch would compile for."""
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    if not done.returncode or not _OLD_ARCH.search(done.stderr):
        sys.stderr.write(done.stderr)
        return done.returncode
    from torch.utils import cpp_extension

    flags = [_ARCH_FLAG.fullmatch(word) for word in command]
    values = {index + 1 for index, flag in enumerate(flags) if flag and not flag[2]}
    kept = [word for index, word in enumerate(command) if not flags[index] and index not in values]
    return subprocess.call([*kept, *cpp_extension._get_cuda_arch_flags()])


if __name__ == "__main__":
    sys.exit(_nvcc(sys.argv[1:]))
