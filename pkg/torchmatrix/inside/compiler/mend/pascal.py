"""A view of a toolkit that has dropped Pascal, in which it compiles as for Pascal again.

From CUDA 13 the front end refuses compute_61, but ptxas still reads PTX for it, and then keeps each warp in lockstep.
So the preprocessor is told the old arch, and the PTX is marked with it. ptxas refuses any instruction that is newer.
"""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ..settings import Settings

PASCAL = 61

_GXX = """#!/bin/sh
for word; do
  shift
  case $word in -D__CUDA_ARCH__=* | -D__CUDA_ARCH_LIST__=*) word=${{word%=*}}={arch}0 ;; esac
  set -- "$@" "$word"
done
exec {real} "$@"
"""
_CICC = """#!/bin/sh
{real} "$@" || exit
for output; do :; done
exec sed -i 's/^\\.target sm_[0-9]*/.target sm_{arch}/' "$output"
"""


def as_for_pascal(settings: Settings) -> Settings:
    home, layout = f"{settings.folder}/pascal", settings.layout
    view = replace(layout, cuda_home=f"{home}/cuda", compilers=f"{home}/compilers")
    if not os.path.exists(home):
        made = tempfile.mkdtemp(dir=settings.folder)
        _link_all_but(Path(layout.cuda_home), Path(made, "cuda"), ["nvvm", "bin", "cicc"])
        _script(Path(made, "cuda/nvvm/bin/cicc"), _CICC, f"{layout.cuda_home}/nvvm/bin/cicc")
        _script(Path(view.tool("g++").replace(home, made)), _GXX, layout.tool("g++"))
        # nvcc finds its parts from the folder that it is called in, so that one must be no link.
        Path(made, "cuda/bin").unlink()
        _link_all_but(Path(layout.cuda_home, "bin"), Path(made, "cuda/bin"), [""])
        try:
            os.rename(made, home)
        except OSError:
            # Another compile has made it meanwhile.
            shutil.rmtree(made)
    names = [*settings.path_names, [view.cuda_home, "cuda"]]
    return replace(settings, layout=view, path_names=names, tools=settings.tools + "-pascal")


def _link_all_but(real: Path, view: Path, path: list[str]) -> None:
    view.mkdir()
    for entry in real.iterdir():
        if entry.name != path[0]:
            (view / entry.name).symlink_to(entry)
    if path[1:]:
        _link_all_but(real / path[0], view / path[0], path[1:])


def _script(path: Path, text: str, real: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.format(real=shlex.quote(real), arch=PASCAL), encoding="utf-8")
    path.chmod(0o755)
