"""Add rows to a matrix file, and leave its comments, layout, encoding and line endings as they are."""

import codecs
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress

import yaml

from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import write_whole
from torchmatrix.host.cache import scratch_folder
from torchmatrix.matrix.matrix import Matrix, read_matrix

_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def add_rows(matrix: Matrix, rows: Sequence[str]) -> None:
    """`rows` are mappings in YAML's one-line form. The file is written only if it then means just that much more."""
    data = matrix.path.read_bytes()
    encoding = _encoding(data)
    with suppress(yaml.YAMLError, BadInput, LookupError, UnicodeError), scratch_folder() as scratch:
        (trial := scratch / "matrix.yaml").write_bytes(_with_rows(data.decode(encoding), rows).encode(encoding))
        if matrix.lock_path.exists():
            shutil.copy(matrix.lock_path, trial.with_suffix(".lock"))
        old, new = matrix.settings, read_matrix(trial).settings
        kept = new.model_copy(update={"combinations": new.combinations[: len(old.combinations)]})
        if kept == old and len(new.combinations) == len(old.combinations) + len(rows):
            write_whole(matrix.path.resolve(), trial.read_bytes())
            return
    fix = "Nothing was changed. Add these by hand, and check them with `torchmatrix plan --all`:"
    listed = "".join(f"\n- {row}" for row in rows)
    raise BadInput(
        "rows cannot be added to `combinations` as it is written", fix + listed, place=matrix.place("combinations")
    )


def _encoding(data: bytes) -> str:
    """One under which the bytes come back as they were."""
    if data[:2] in _BY_MARK:
        return _BY_MARK[data[:2]]
    try:
        data.decode()
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def _with_rows(text: str, rows: Sequence[str]) -> str:
    # Only the places matter here, so what YAML might stumble on is replaced by text of the same length.
    plain = re.sub(r"[^\t\r\n -~]", "x", re.sub(r"[\u00a0\u2007\u202f\u3000]", " ", text))
    start = int(text.startswith("\ufeff"))
    root = next(node for node in yaml.compose_all("\n" * start + plain[start:], yaml.BaseLoader) if node.value)
    node = {key.value: value for key, value in root.value}["combinations"]
    newline = found[0] if (found := re.search(r"\r\n|\n|\r", text)) else "\n"
    first, last = node.start_mark.index, _end(node)
    if isinstance(node, yaml.MappingNode) and node.flow_style:
        return f"{text[:first]}[{', '.join([text[first:last], *rows])}]{text[last:]}"
    if isinstance(node, yaml.MappingNode):
        raise LookupError("it is not a list")
    if node.flow_style:
        item = node.value[-1]
        is_one_line = item.start_mark.line == node.start_mark.line
        gap = " " if is_one_line else newline + " " * item.start_mark.column
        return text[: _end(item)] + "".join(f",{gap}{row}" for row in rows) + text[_end(item) :]
    end = last + len(re.split(r"[\r\n]", text[last:], maxsplit=1)[0])
    indent = re.findall(r"(?:^|[\r\n])( *)-", plain[: node.value[0].start_mark.index])[-1]
    return text[:end] + "".join(f"{newline}{indent}- {row}" for row in rows) + text[end:]


def _end(node: yaml.Node) -> int:
    """Where its text ends. A block's own end lies after the comments that follow it."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    children = [each for pair in node.value for each in pair] if isinstance(node, yaml.MappingNode) else node.value
    return max(map(_end, children))
