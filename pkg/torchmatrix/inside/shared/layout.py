"""Where the parts of an environment are."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .messages import Message

TRIPLE = "x86_64-conda-linux-gnu"
LAUNCHER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "launch.py")
HEADERS = os.path.join(os.path.dirname(LAUNCHER), "compiler", "mend", "headers")
"""The folder of the headers that supply what old code lacks."""
PORTED_HEADERS = "compat"
"""The folder of a project into which `port` copies them."""


@dataclass(frozen=True)
class Layout(Message):
    python: str
    compilers: str
    libstdcxx: str
    utilities: str
    cuda_home: str

    def tool(self, name: str) -> str:
        """The real gcc, g++ or nvcc."""
        if name == "nvcc":
            return f"{self.cuda_home}/bin/nvcc"
        return f"{self.compilers}/bin/{TRIPLE}-{name}"

    def with_utilities(self, path: str) -> str:
        """Add make and git to a PATH. They go last, because their folder also holds a perl and a curl."""
        return os.pathsep.join(filter(None, [path, f"{self.utilities}/bin"]))

    @property
    def sysroot(self) -> str:
        return f"{self.compilers}/{TRIPLE}/sysroot"
