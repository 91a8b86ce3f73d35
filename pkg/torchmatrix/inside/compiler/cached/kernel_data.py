"""Keep the kernels' bytes away from gcc, so that its result holds until the host's own code changes.

nvcc gives gcc the fat binary as a block of assembly. Here the block gets its own file, which the assembler reads.
"""

from __future__ import annotations

import re
from pathlib import Path

KERNEL_DATA = "torchmatrix-fat-binary.s"
"""The assembler looks in the project's folder first, so this must be no name of the project's."""

_DATA = re.compile(rb'(?:^"\.quad [0-9a-fx, ]+\\n"\n)+', re.M)
_SIZE = re.compile(rb"(extern const unsigned long long fatbinData\[)[0-9]+")
_HANDLE = re.compile(rb"__nv_cudaEntityRegisterCallback\( ?void \*\*(__T[0-9]+)\)")


def set_kernel_data_aside(embedded: Path) -> None:
    """If the file has a form that is not known here, it stays whole, and gcc compiles it each time."""
    text, data = embedded.read_bytes(), b""
    found = _DATA.search(text)
    if found:
        data = found[0].replace(b'\\n"', b"").replace(b'"', b"")
        rest = _SIZE.sub(rb"\1", text[found.end() :])
        embedded.write_bytes(b'%s".include \\"%s\\"\\n"\n%s' % (text[: found.start()], KERNEL_DATA.encode(), rest))
    embedded.with_name(KERNEL_DATA).write_bytes(data)


def name_handle(stub: Path) -> None:
    """cicc numbers one parameter of the stub after the kernels' temporaries, so most edits of a kernel move it."""
    text = stub.read_bytes()
    found = _HANDLE.search(text)
    if found:
        stub.write_bytes(re.sub(rb"\b%s\b" % found[1], b"__handle", text))
