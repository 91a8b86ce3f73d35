"""Find the line of the project's own source that an error points to."""

import re

from torchmatrix.diagnose.explain.lines import Line

_AT = r"(?<![^\s'\"])(?P<file>[\w./\\+@~-]+\.(?:cuh?|c|cc|cpp|cxx|h|hpp|inl))[:(](?P<row>\d+)"
_ERROR = re.compile(_AT)
_EXPANSION = re.compile(_AT + r":\d+: note: in expansion of macro")
_INCLUSION = re.compile(r"from " + _AT)
_FRAME = re.compile(r'File "(?P<file>[\w./\\+@~-]+)", line (?P<row>\d+)')
_ANY_FRAME = re.compile(r'File "(?P<file>[^"]+)", line')
_LIBRARY = re.compile(r"/include/(?:ATen|c10|torch|pybind11|cuda/|cccl/|c\+\+/)")
# gcc prints three lines for each level of a macro, and torch's dispatch macros are several deep.
_NOTES = 24


def source_place(line: Line) -> dict[str, str]:
    place = _ERROR.search(line.text)
    if _LIBRARY.search(line.text.partition(" ")[0]):
        callers = [*map(_EXPANSION.search, line.after(_NOTES)), *map(_INCLUSION.search, line.before)]
        place = next((caller for caller in callers if caller and not _LIBRARY.search(caller["file"])), place)
    elif place is None:
        place = next(filter(None, map(_FRAME.match, line.before[:3])), None)
    return ({"place": f"{place['file']}:{place['row']}"} if place else {}) | _culprit(line)


def _culprit(line: Line) -> dict[str, str]:
    """Whose Python raised the error: the package of the traceback's last frame, or the project's own script."""
    frame = next(filter(None, map(_ANY_FRAME.match, line.before[:4])), None)
    if frame is None:
        return {}
    package = re.search(r"(?:site|dist)-packages/(\w+)", frame["file"])
    return {
        "culprit": package[1] if package else "The project's setup.py" if frame["file"] == "<string>" else frame["file"]
    }
