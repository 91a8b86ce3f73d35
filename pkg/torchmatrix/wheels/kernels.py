"""Compare the GPU code of two wheels, kernel by kernel."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from torchmatrix.errors import CheckFailed
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import CondaRequest
from torchmatrix.wheels.wheel import unpacked

Code = dict[tuple[str, str, str], list[str]]
"""For a binary, a target and a kernel, the hash of each copy: several source files can hold the same kernel."""

DATA = "the data that kernels share"

_CODE_SECTION = re.compile(r"(?:\.rela?)?\.(?:text|nv\.constant[0-9]+|nv\.shared|nv\.local)\.(.+)")
_DATA_SECTION = re.compile(r"(?:\.rela?)?\.nv\.(?:constant[0-9]+|global|global\.init)")
# A name with internal linkage holds hashes of where, and sometimes when, its file was compiled.
_FILE_ID = re.compile(r"[0-9]*(_INTERNAL_|_GLOBAL__N__)[0-9a-f]{8}(_[0-9]+_\w+?_)[0-9a-f]{8}")
_PTX_FUNCTION = re.compile(r"^[^\n;{}]*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{.*?^\}", re.M | re.S)
_PTX_REMARK = re.compile(r"//.*|^\s*\.(?:file|loc)\s.*", re.M)


def kernel_differences(first: Path, second: Path) -> list[str]:
    """One line for each kernel whose machine code or PTX differs, or that only one of the wheels has."""
    return code_differences(wheel_code(first), wheel_code(second))


def code_differences(first: Code, second: Code) -> list[str]:
    differences = []
    for place in sorted(first.keys() | second.keys()):
        if place not in first or place not in second:
            differences.append(f"{': '.join(place)} is only in the {'first' if place in first else 'second'} wheel")
        elif sorted(first[place]) != sorted(second[place]):
            differences.append(f"{': '.join(place)} differs")
    return differences


def wheel_code(file: Path) -> Code:
    with unpacked(file) as wheel:
        binaries = [binary.path for binary in wheel.binaries if binary.entries]
        return {place: hashes for path in binaries for place, hashes in binary_code(wheel.root / path, path).items()}


def binary_code(file: Path, name: str) -> Code:
    """The hashes of the kernels in a library or an object file."""
    code: Code = defaultdict(list)
    with scratch_folder() as folder:
        for part in _unpacked_code(file, name, folder):
            arch = re.findall(r"sm_([0-9]+[af]?)", part.name)[-1]
            target, read = (f"compute_{arch}", _ptx) if part.suffix == ".ptx" else (f"sm_{arch}", _machine_code)
            for kernel, content in read(part):
                code[name, target, kernel].append(hashlib.sha256(content).hexdigest())
    return dict(code)


def _unpacked_code(file: Path, name: str, scratch: Path) -> list[Path]:
    """By cuobjdump, since the compression changes between toolkits. Its newest release refuses the older ones' code."""
    for spec in ("cuda-cuobjdump", "cuda-cuobjdump=12.4"):
        prefix = conda_prefix("cuobjdump", remembered_pins(CondaRequest((spec,)), {}), process.discard)
        (folder := scratch / spec).mkdir()
        commands = ([str(prefix / "bin/cuobjdump"), flag, "all", str(file.resolve())] for flag in ("-xelf", "-xptx"))
        said = " ".join(process.run(argv, cwd=folder).tail for argv in commands)
        if any(folder.iterdir()) and "cuobjdump fatal" not in said:
            return list(folder.iterdir())
    raise CheckFailed(f"cuobjdump cannot read its GPU code: {said}", place=name)


def _machine_code(file: Path) -> Iterator[tuple[str, bytes]]:
    """A kernel is its instructions, its constants, the sizes of its memory, and the symbols that it refers to."""
    parts: dict[str, list[bytes]] = defaultdict(list)
    with file.open("rb") as stream:
        elf = ELFFile(stream)
        symbols = elf.get_section_by_name(".symtab")
        for section in elf.iter_sections():
            own = _CODE_SECTION.fullmatch(section.name)
            if not own and not _DATA_SECTION.fullmatch(section.name):
                continue
            if isinstance(section, RelocationSection) and isinstance(symbols, SymbolTableSection):
                uses = [
                    (use["r_offset"], use["r_info_type"], _plain(symbols.get_symbol(use["r_info_sym"]).name))
                    for use in section.iter_relocations()
                ]
                content = repr(sorted(uses)).encode()
            else:
                content = section.data()
            parts[_plain(own[1]) if own else DATA].append(_plain(section.name).encode() + content)
    return ((kernel, b"".join(sorted(contents))) for kernel, contents in parts.items())


def _ptx(file: Path) -> Iterator[tuple[str, bytes]]:
    text = _plain(_PTX_REMARK.sub("", file.read_text(encoding="latin-1")))
    for function in _PTX_FUNCTION.finditer(text):
        # Labels and local arrays are numbered by the function's place in its file.
        body = re.sub(r"(BB|__local_depot)[0-9]+", r"\1", function[0])
        yield function[1], " ".join(body.split()).encode()
    lines = _PTX_FUNCTION.sub("", text).splitlines()
    yield DATA, "\n".join(sorted(line for line in lines if re.match(r"[.\w ]*\.(global|const|shared) ", line))).encode()


def _plain(text: str) -> str:
    return _FILE_ID.sub(r"\1\2", text)
