"""The one table of the flags of nvcc and gcc that the wrapper understands."""

from __future__ import annotations

import re
from typing import NamedTuple


class Flag(NamedTuple):
    names: tuple[str, ...]
    takes_value: bool
    """Whether it has a value, written as `-a v` or `-a=v`."""
    joins_value: bool
    """Whether its first name may also run into the value, as in `-Iv`."""


BY_NAME: dict[str, Flag] = {}


def _flag(*names: str, takes_value: bool = False, joins_value: bool = False) -> Flag:
    flag = Flag(names, takes_value or joins_value, joins_value)
    BY_NAME.update(dict.fromkeys(names, flag))
    return flag


# What the command does.
COMPILE = _flag("-c", "--compile", "-dw", "--device-w")
DEVICE_COMPILE = _flag("-dc", "--device-c")
DEVICE_LINK = _flag("-dlink", "--device-link")
DEVICE_LTO = _flag("-dlto", "--dlink-time-opt")
RELOCATABLE = _flag("-rdc", "--relocatable-device-code", takes_value=True)
GPU_FILE = _flag("-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-optix-ir", "--optix-ir")
NO_OBJECT = _flag("-E", "--preprocess", "-M", "-MM", "-S", "-fsyntax-only", "-dryrun", "--dryrun", "--version", "-V")
SHARED = _flag("-shared", "--shared")
VERBOSE = _flag("-v", "--verbose")
LANGUAGE = _flag("-x", "--x", takes_value=True)
STANDARD = _flag("-std", "--std", takes_value=True)
HOST_COMPILER = _flag("-ccbin", "--compiler-bindir", takes_value=True)
OPTIONS_FILE = _flag("-optf", "--options-file", takes_value=True)

# The GPU code that it makes.
GENERATE_CODE = _flag("-gencode", "--generate-code", takes_value=True)
ARCHITECTURE = _flag("-arch", "--gpu-architecture", takes_value=True)
CODE = _flag("-code", "--gpu-code", takes_value=True)
DEVICE_DEBUG = _flag("-G", "--device-debug")

# The files that it writes. gcc also takes `-ofile`, and nvcc has other flags that start so.
OUTPUT = _flag("-o", "--output-file", takes_value=True)
OUTPUT_FOLDER = _flag("-odir", "--output-directory", takes_value=True)
DEPENDENCIES = _flag(
    "-MD", "-MMD", "--generate-dependencies-with-compile", "--generate-nonsystem-dependencies-with-compile"
)
DEPENDENCY_FILE = _flag("-MF", "--dependency-output", takes_value=True)
DEPENDENCY_TARGET = _flag("-MT", "--dependency-target-name", takes_value=True)
QUOTED_DEPENDENCY_TARGET = _flag("-MQ", takes_value=True)
EMPTY_RULES = _flag("-MP", "--generate-dependency-targets")

# For the preprocessor.
INCLUDE = _flag("-I", "--include-path", joins_value=True)
SYSTEM_INCLUDE = _flag("-isystem", "--system-include", joins_value=True)
QUOTE_INCLUDE = _flag("-iquote", joins_value=True)
LATE_INCLUDE = _flag("-idirafter", joins_value=True)
PRE_INCLUDE = _flag("-include", "--pre-include", joins_value=True)
MACRO_FILE = _flag("-imacros", joins_value=True)
DEFINE = _flag("-D", "--define-macro", joins_value=True)
UNDEFINE = _flag("-U", "--undefine-macro", joins_value=True)
INCLUDE_FOLDERS = (INCLUDE, SYSTEM_INCLUDE, QUOTE_INCLUDE, LATE_INCLUDE)
PREPROCESSOR = (*INCLUDE_FOLDERS, PRE_INCLUDE, MACRO_FILE, DEFINE, UNDEFINE)

# For the linker.
LIBRARY_FOLDER = _flag("-L", "--library-path", joins_value=True)
LIBRARY = _flag("-l", "--library", joins_value=True)

# Their values are flags of another program, however much they look like this compiler's.
FOR_HOST_COMPILER = _flag("-Xcompiler", "--compiler-options", takes_value=True)
FOR_OTHER_PROGRAM = _flag(
    *("-Xlinker", "--linker-options", "-Xptxas", "--ptxas-options", "-Xnvlink", "--nvlink-options", "-Xarchive"),
    *("-Xfatbin", "-Xcudafe", "-Xcicc", "-Xassembler", "-Xpreprocessor"),
    takes_value=True,
)

# These start like `-l`, and name no library.
_flag("-lineinfo", "-lib", "-link", "-lto")

JOINED = re.compile("|".join(dict.fromkeys(flag.names[0] for flag in BY_NAME.values() if flag.joins_value)))

UNCACHEABLE = re.compile(
    r"""(?:^|[=,\s])(?: @ | --?coverage | -f(?:profile|auto-profile|test-coverage|dump|stack-usage|callgraph|plugin|pch
    | modules|time-report|opt-info|sanitize-\w+list|directives|preprocessed|input-charset|working-dir) | --?save-temps
    | -gsplit-dwarf | --?specs | -W[ap], | -X(?:assembler|preprocessor) | -m\w+=native | -B | -wrapper | -aux-info
    | --?keep | --?time\b | --?options-file | -optf | -src-in-ptx | --source-in-ptx | -objtemp | --objdir | -odir
    | --output-directory | -ldir | --libdevice-dir | -[HPC]$ | -CC$ | -d[MDNIU]$ )""",
    re.X,
)
"""Flags, also within another's value, that use files that the cache knows nothing of, or the machine or the moment."""
