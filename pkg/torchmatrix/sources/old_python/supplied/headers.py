"""Write TH.h, THC.h and their neighbours, with the same functions for each type of tensor."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from .tensors import KINDS, MAX_DIMENSIONS, OPERATIONS, TYPES, prefix

_HERE = Path(__file__).parent
_PARTS = ("", "General", "Tensor", "Storage", "TensorMath", "TensorCopy", "Blas", "Math")
_STRUCTS = """
typedef struct {storage} {{ {real} *data; ptrdiff_t size; }} {storage};
typedef struct {tensor} {{
    int64_t size[{most}], stride[{most}], elements;
    int nDimension, rank, is_contiguous, device;
    ptrdiff_t storageOffset;
    {real} *data;
    {storage} *storage, memory;
}} {tensor};
"""
_SHARED = "typedef union { void *p; int64_t i; double d; } th_value;" + _STRUCTS.format(
    storage="th_storage", tensor="th_tensor", real="void", most=MAX_DIMENSIONS
)
DECLARATIONS = "\n".join(
    [
        _SHARED,
        'extern "Python" int th_call(const char *, th_value *);',
        *(f"typedef ... {prefix(*each)}{part};" for each in TYPES for part in ("Tensor", "Storage")),
    ]
)


def write(folder: Path) -> None:
    for library, is_cuda in (("TH", False), ("THC", True)):
        (folder / library).mkdir(parents=True)
        types = [each for each in TYPES if each[1] == is_cuda]
        structs = "".join(_structs(*each) for each in types)
        functions = "\n".join(line for each in types for line in _functions(*each))
        text = (_HERE / f"{library}.h").read_text()
        text = text.replace("/* types */", structs if is_cuda else _SHARED + structs)
        files = {f"{library}{part}.h": f"#include <{library}/{library}.h>\n" for part in _PARTS}
        files[f"{library}.h"] = text.replace("/* functions */", functions)
        groups = {f"{kind}Type": [kind] for kind in KINDS}
        groups.update(FloatTypes=["Float", "Double"], IntTypes=list(KINDS)[2:], AllTypes=list(KINDS))
        files.update({f"{library}Generate{name}.h": _generate(library, kinds) for name, kinds in groups.items()})
        for name, text in files.items():
            (folder / library / name).write_text(text)


def _structs(kind: str, is_cuda: bool) -> str:
    name = prefix(kind, is_cuda)
    return _STRUCTS.format(storage=f"{name}Storage", tensor=f"{name}Tensor", real=KINDS[kind][0], most=MAX_DIMENSIONS)


def _functions(kind: str, is_cuda: bool) -> Iterator[str]:
    """Tensors are taken as `void *`, since old code mixes their types where only the shape matters."""
    name, real, index = prefix(kind, is_cuda), KINDS[kind][0], TYPES.index((kind, is_cuda))
    yield f"TH_DEFINE_ACCESS({name}, {real}, {'TH_WITH_STATE' if is_cuda else 'TH_NO_STATE'})"
    yield "" if is_cuda else f"TH_DEFINE_STORAGE({name}, {real})"
    spelt = {"t": "const void *", "s": "const void *", "i": "int64_t", "r": real, "d": "double", "-": "void"}
    fields = {"t": "p", "s": "p", "i": "i", "d": "d", "r": "d" if kind in ("Float", "Double") else "i"}

    def function(called: str, operation: str, letters: str, has_state: bool) -> str:
        result, letters = letters[0], letters[1:].lstrip("e")
        parameters = ["struct THCState *unused"] * has_state + [f"{spelt[x]} a{n}" for n, x in enumerate(letters)]
        body = [f"th_value v[{len(letters) + 1}];", f"v[0].i = {index};"]
        body += [f"v[{n + 1}].{fields[x]} = {'(void *)' * (x in 'ts')}a{n};" for n, x in enumerate(letters)]
        returned = f"{name}Tensor *" if result == "t" else spelt[result]
        body += [
            f'th_operate("{operation}", v);',
            f"return ({returned})v[0].{fields[result]};" if result != "-" else "",
        ]
        return (
            f"static inline {returned} {name}Tensor_{called}({', '.join(parameters) or 'void'}) {{ {' '.join(body)} }}"
        )

    for operation, (letters, _) in OPERATIONS.items():
        yield function(operation, operation, letters, is_cuda)
    yield from (function(operation, operation, "-t", is_cuda) for operation in ("free", "retain"))
    for other in TYPES:
        yield function("copy" + prefix(*other)[2:], "copy", "-tt", is_cuda or other[1])
    if kind != "Float":
        yield function("copyCudaFloat", "copy", "-tt", True)
    state, given = ("struct THCState *unused, ", "unused, ") if is_cuda else ("", "")
    yield (
        f"static inline void {name}Tensor_freeCopyTo({state}const void *a, const void *to) "
        f"{{ if (a != to) {name}Tensor_copy({given}to, a); {name}Tensor_free({given}a); }}"
    )


def _generate(library: str, kinds: list[str]) -> str:
    """A header that includes the file named by TH_GENERIC_FILE once for each type."""
    lines = []
    for kind in kinds:
        wide = "double" if kind == "Double" or (kind, library) == ("Float", "TH") else "int64_t"
        names = {"real": KINDS[kind][0], "accreal": "float" if (kind, library) == ("Float", "THC") else wide}
        names.update({"Real": kind, "CReal": prefix(kind, True)[2:], f"{library}_REAL_IS_{kind.upper()}": ""})
        lines += [f"#define {name} {value}" for name, value in names.items()]
        lines += [f"#include {library}_GENERIC_FILE", *(f"#undef {name}" for name in names)]
    return "\n".join([*lines, f"#undef {library}_GENERIC_FILE", ""])
