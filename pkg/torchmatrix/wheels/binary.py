"""What an ELF file holds and needs."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.inside.shared.fatbin import Entry, gpu_entries

_SYMBOL = {32: "I8xBxH", 64: "IBxH16x"}
"""The struct format of a 32-bit or 64-bit symbol: its name's offset, its binding and type, and its section."""
_WEAK = 2


@dataclass(frozen=True)
class Binary:
    path: str
    """Its path within the wheel or the installed package."""
    machine: str
    is_library: bool
    soname: str | None
    needed: tuple[str, ...]
    search_paths: tuple[str, ...]
    """RPATH and RUNPATH."""
    undefined: Mapping[str, str | None]
    """Each symbol that it cannot do without, and its version, like GLIBC_2.14."""
    defined: frozenset[str]
    versions: frozenset[str]
    entries: tuple[Entry, ...]

    @property
    def code(self) -> GpuCode:
        return code_of([entry.target for entry in self.entries])

    @property
    def python_symbols(self) -> list[str]:
        """What it needs of Python's C API."""
        return sorted(symbol for symbol in self.undefined if symbol.startswith(("Py", "_Py")))

    @property
    def uses_python(self) -> bool:
        return bool(self.python_symbols)

    @property
    def needs_glibc(self) -> bool:
        return "libc.so.6" in self.needed or any(version.startswith("GLIBC_") for version in self.versions)


def code_of(targets: list[str]) -> GpuCode:
    """The GPU code that names like sm_86 and compute_86 stand for."""
    sass, ptx = ([Arch.parse(name) for name in targets if name.startswith(kind)] for kind in ("sm_", "compute_"))
    return GpuCode.of(sass, ptx)


def read_binary(file: Path, path: str) -> Binary | None:
    """Describe an ELF file, or return None if the loader would not load it. Raises ValueError if it is damaged."""
    with file.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            return None
        try:
            elf = ELFFile(stream)
            if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] in ("EM_CUDA", "EM_AMDGPU"):
                return None
            return _describe(elf, path, tuple(gpu_entries(str(file))))
        except (ELFError, OSError, OverflowError, struct.error) as error:
            raise ValueError(str(error)) from error


def _describe(elf: ELFFile, path: str, entries: tuple[Entry, ...]) -> Binary:
    tags: dict[str, list[str]] = {"needed": [], "soname": [], "rpath": [], "runpath": []}
    versions: dict[int, str] = {}
    for section in elf.iter_sections():
        if isinstance(section, DynamicSection):
            for tag in section.iter_tags():
                if (kind := str(tag["d_tag"]).removeprefix("DT_").lower()) in tags:
                    tags[kind].append(getattr(tag, kind))
        elif isinstance(section, GNUVerNeedSection):
            versions |= {need["vna_other"]: need.name for _, needs in section.iter_versions() for need in needs}
    symbols = list(_symbols(elf, versions))
    return Binary(
        path=path,
        machine=str(elf["e_machine"]).removeprefix("EM_").lower(),
        is_library=elf["e_type"] == "ET_DYN" and elf.get_section_by_name(".interp") is None,
        soname=next(iter(tags["soname"]), None),
        needed=tuple(tags["needed"]),
        search_paths=tuple(part for value in tags["rpath"] + tags["runpath"] for part in value.split(":") if part),
        undefined={name: version for name, is_defined, version in symbols if not is_defined},
        defined=frozenset(name for name, is_defined, _ in symbols if is_defined),
        versions=frozenset(versions.values()),
        entries=entries,
    )


def _symbols(elf: ELFFile, versions: Mapping[int, str]) -> Iterator[tuple[str, bool, str | None]]:
    """Yield each dynamic symbol's name, whether it is defined, and its version. pyelftools is too slow for this."""
    table, indexes = elf.get_section_by_name(".dynsym"), elf.get_section_by_name(".gnu.version")
    if not isinstance(table, SymbolTableSection):
        return
    order = "<" if elf.little_endian else ">"
    names, numbers = table.stringtable.data(), indexes.data() if isinstance(indexes, GNUVerSymSection) else b""
    for number, (start, kind, section) in enumerate(struct.iter_unpack(order + _SYMBOL[elf.elfclass], table.data())):
        name = names[start : names.index(0, start)].decode(errors="replace")
        if section:
            yield name, True, None
        elif name and kind >> 4 != _WEAK:
            (index,) = struct.unpack_from(f"{order}H", numbers, 2 * number) if numbers else (0,)
            yield name, False, versions.get(index)
