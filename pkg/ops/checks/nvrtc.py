"""Compiles every kernel with an NVRTC, to check device code against a CUDA release whose nvcc is not at hand.

    python pkg/ops/checks/nvrtc.py PREFIX/lib/libnvrtc.so.10.2 52 61 70 75 --ptxas /usr/local/cuda-11.2/bin/ptxas

This covers that release's C++ front end and its PTX. `--ptxas`, from any later toolkit, then rejects an instruction
that the PTX version or the architecture lacks. The launchers and the host's side of nvcc are not covered.
"""

from __future__ import annotations

import argparse
import ctypes
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

CSRC = Path(__file__).resolve().parents[3] / "csrc"
TYPES = ["float", "Half", "BFloat16"]


def every(*choices: list[str]) -> list[str]:
    return [", ".join(arguments) for arguments in itertools.product(*choices)]


# The template arguments that the launchers use, by the start of a kernel's name. The first match counts.
ARGUMENTS = {
    "pack_filters": ["AdderOutput", "AdderInputGradient"],
    "adder_sweep": every(["AdderOutput", "AdderInputGradient"], TYPES),
    "adder_strip_sweep": every(["AdderOutput", "AdderInputGradient"], TYPES),
    "adder_strip_correlate": TYPES,
    "adder_correlate": every(TYPES, ["3, 1", "1, 8"]),
    "loss": every(["ExponentialLoss", "TaylorLoss"], TYPES, ["true", "false"]),
    "taylor_softmax": every(TYPES, ["true", "false"]),
    "sample_backward": every(TYPES, ["2", "4"]),
    "sample": every(TYPES, ["1", "3", "4"]),
    "affine_gather": every(TYPES, ["3", "4", "16"]),
    "activation": TYPES,
    "layer_gradient": TYPES[1:],
    "hash_grid": ["3, 1", "3, 2", "5, 1"],
    "mlp_pack": TYPES,
    "mlp_collect": TYPES,
    "mlp": ["float, 0", *every(TYPES[1:], ["0", "2", "4"])],
}


def kernels_in(header: Path) -> list[str]:
    names = []
    for template, name in re.findall(r"(template <[^>]*>\s+)?__global__[^;{]*?(\w+_kernel)\(", header.read_text()):
        if template:
            choices = next(choices for start, choices in ARGUMENTS.items() if name.startswith(start))
            names += [f"{name}<{arguments}>" for arguments in choices]
        else:
            names.append(name)
    return names


def fetch_text(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_to_ptx(nvrtc: ctypes.CDLL, header: Path, kernels: list[str], arch: int) -> str:
    program = ctypes.c_void_p()
    source = f'#include "{header.name}"\nusing namespace tmops;\n'
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"check.cu", 0, None, None)
    for kernel in kernels:
        nvrtc.nvrtcAddNameExpression(program, kernel.encode())
    # Without -default-device, NVRTC 10.2 takes a generic lambda in device code for a host function.
    options = ["-std=c++14", "-default-device", f"-arch=compute_{arch}", f"-I{header.parent}"]
    if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))):
        sys.exit(fetch_text(nvrtc, program, "ProgramLog"))
    return fetch_text(nvrtc, program, "PTX")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="libnvrtc; libnvrtc-builtins must be on LD_LIBRARY_PATH")
    parser.add_argument("archs", nargs="+", type=int, metavar="ARCH", help="52 for compute_52")
    parser.add_argument("--ptxas", type=Path)
    arguments = parser.parse_args()
    nvrtc = ctypes.CDLL(str(arguments.library))
    for arch in arguments.archs:
        count = 0
        for header in sorted(CSRC.glob("*/*.cuh")):
            kernels = kernels_in(header)
            if not kernels:
                continue
            ptx = compile_to_ptx(nvrtc, header, kernels, arch)
            if ptx.count(".entry") < len(kernels):
                sys.exit(f"{header}: {ptx.count('.entry')} kernels came out for the {len(kernels)} asked for")
            if arguments.ptxas:
                command = [str(arguments.ptxas), "-O0", f"-arch=sm_{arch}", "-o", os.devnull, "-"]
                subprocess.run(command, input=ptx, text=True, check=True)
            count += len(kernels)
        print(f"compute_{arch}: {count} kernels compiled", flush=True)


if __name__ == "__main__":
    main()
