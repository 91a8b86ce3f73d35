"""Made-up records of published wheels, and of the machines that would install them."""

import hashlib

from torchmatrix.compat.arch import Arch
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.index.record import Published
from torchmatrix.interpreter.probe import Gpu, Interpreter


def published(release="1.0", *, torch="2.6.0", cuda="12.4", tag="cp311-cp311", number=0, **fields):
    version = f"{release}+{cuda_tag(cuda)}.torch{torch}"
    wheel = f"ext-{version}{f'-{number}' if number else ''}-{tag}-manylinux_2_17_x86_64.whl"
    record = {
        "package": "ext",
        "package_version": version,
        "wheel": wheel,
        "url": "unplaced",
        "sha256": hashlib.sha256(wheel.encode()).hexdigest(),
        "size": len(wheel),
        "metadata_sha256": "0" * 64,
        "requires_python": "",
        "cuda": cuda,
        "torch": torch,
        "pythons": ["3.11"],
        "cxx11_abi": False,
        "glibc": "2.17",
        "driver": "525.60.13",
        "driver_for_ptx": "550.54.14",
        "sass": ["sm_70", "sm_86"],
        "ptx": ["sm_86"],
        "evidence": {},
        "runs": [],
        "source": {"project": None, "subdirectory": "."},
    }
    return Published.model_validate(record | fields).at(None)


def machine(*archs, **fields):
    facts = {
        "executable": "/venv/bin/python",
        "python": "3.11",
        "abi": "cpython-311-x86_64-linux-gnu",
        "glibc": "2.31",
        "sites": [],
        "has_headers": True,
        "gpus": [Gpu("card", Arch.parse(arch)) for arch in archs],
        "driver_cuda": "12.4" if archs else None,
        "torch": "2.6.0+cu124",
        "cuda": "12.4",
        "cxx11_abi": False,
    }
    return Interpreter(**facts | fields)
