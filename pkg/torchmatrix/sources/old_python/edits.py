"""From a project's sources and the rules that are on, to the edits of its Python and its build scripts."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import PurePosixPath

from torchmatrix.compat import old_code
from torchmatrix.compat.old_code import Rule
from torchmatrix.inside.shared.old_python import Mend, Module
from torchmatrix.sources.old_python import metadata
from torchmatrix.sources.old_python.packages import join_scripts, wrap_ffi
from torchmatrix.sources.old_python.texts import Texts
from torchmatrix.sources.package import OLD_CYTHON
from torchmatrix.sources.script import SUPPLIED
from torchmatrix.sources.source import Source
from torchmatrix.sources.stage import Edit

_ASIDE = re.compile(r"(?i)(examples?|tests?|docs?|benchmarks?|samples|demos?)/|(test_[^/]*|test|[^/]*_test)\.py$")
_BEFORE_CYTHON_3 = re.compile(r"(?m)^\s*print[ \t]+[^(\s=]|\b(np|numpy)\.(float|int)\b")


def python_edits(
    source: Source, rules: Mapping[str, Rule], python: str, folders: Collection[str] | None = None
) -> list[Edit]:
    """All that the rules change for this Python: in these packages' folders, or else in the whole project.

    What `package_edits` has done already is not done again.
    """
    texts = _packaged(source, rules, folders)
    files = [file for file in texts.files if _is_built(file, folders)]
    if "old-pins" in rules:
        lift = partial(metadata.without_old_pins, python=python)
        texts.rewrite_each("old-pins", _metadata_files(texts, folders), lift)
    module = lru_cache(maxsize=None)(Module)
    for name, rule in rules.items():
        if mend := mend_of(rule):
            chosen = [file for file in files if re.search(rule.files, file)]
            texts.rewrite_each(name, chosen, partial(lambda mend, text: module(text).mended(mend), mend))
    return texts.edits


def package_edits(source: Source, rules: Mapping[str, Rule], folders: Collection[str] | None = None) -> list[Edit]:
    """The edits without which a project's packages cannot even be read. They are the same for every combination."""
    return _packaged(source, rules, folders).edits


def changed_defaults(
    source: Source, versions: Mapping[str, str], folders: Collection[str] | None = None
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """For each default that has changed: its rule, a warning, and the places that rely on it."""
    texts = Texts(source)
    files = [file for file in texts.files if file.endswith(".py") and _is_built(file, folders)]
    for name, rule in old_code.rules().items():
        if rule.calls and rule.applies(versions):
            places = [f"{file}:{line}" for file in files for line in sorted(_calls_without(rule, texts[file]))]
            if places:
                yield name, f"{rule.api}. {rule.port}", tuple(places)


def mend_of(rule: Rule) -> Mend | None:
    if not (rule.rewrite or rule.moved or rule.function_base):
        return None
    return Mend(dict(rule.rewrite), dict(rule.moved), rule.function_base, rule.helper_text)


def hook_rules(rules: Mapping[str, Rule]) -> list[list[object]]:
    """The rules as `import_hook` takes them."""
    return [[rule.mend, rule.files, asdict(mend)] for rule in rules.values() if (mend := mend_of(rule))]


def _packaged(source: Source, rules: Mapping[str, Rule], folders: Collection[str] | None) -> Texts:
    texts = Texts(source)
    if "setup-scripts" in rules:
        join_scripts(texts, source, folders)
    if "ffi" in rules:
        wrap_ffi(texts, source, folders)
    files = _metadata_files(texts, folders)
    if "invalid-version" in rules:
        scripts = [file for file in files if file.endswith(".py")]
        texts.rewrite_each("invalid-version", scripts, metadata.with_readable_version)
    if "invalid-requirement" in rules:
        rewrites = {
            file: partial(metadata.with_readable_requirements, is_python=file.endswith(".py")) for file in files
        }
        texts.rewrite("invalid-requirement", rewrites)
    _cython(texts, [file for file in texts.files if _is_built(file, folders)], rules)
    return texts


def _metadata_files(texts: Texts, folders: Collection[str] | None) -> list[str]:
    """A package's own, and of its lists of requirements only those that it may read."""
    files = []
    for file in (file for file in texts.files if re.search(metadata.METADATA_FILES, file)):
        folder = re.sub(r"(^|/)requirements$", "", posixpath.dirname(file)) or "."
        readers = (
            texts[posixpath.normpath(f"{folder}/{name}")] for name in ("setup.py", "setup.cfg", "pyproject.toml")
        )
        is_read = not file.endswith(".txt") or any(re.search(r"requirements[^\s]*\.txt", text) for text in readers)
        if is_read and (folders is None or folder in folders):
            files.append(file)
    return files


def _cython(texts: Texts, files: list[str], rules: Mapping[str, Rule]) -> None:
    modules = [file for file in files if file.endswith(".pyx")]
    scripts = "\n".join(texts[file] for file in files if modules and PurePosixPath(file).name.startswith("setup"))
    beside = (each.removesuffix(".pyx") + suffix for each in modules for suffix in (".c", ".cpp"))
    made = [file for file in beside if re.match(r"\W*Generated by Cython 0\.", texts[file])]
    if "cython-output" in rules and ".pyx" in scripts:
        # A script that compiles the C where it finds it names that file too.
        unnamed = [file for file in made if not re.search(rf"""{re.escape(PurePosixPath(file).name)}["']""", scripts)]
        texts.rewrite_each("cython-output", unnamed, lambda _: None)
    if "cython-sources" in rules:
        texts.rewrite_each("cython-sources", modules, partial(_without_absent_sources, texts.files))
    is_old = made or any(_BEFORE_CYTHON_3.search(Module(texts[file]).code) for file in modules)
    if "cython-language-level" in rules and is_old and "language_level" not in scripts:
        texts.rewrite_each("cython-language-level", modules, _at_level_2)


def _without_absent_sources(files: list[str], text: str) -> str:
    """Cython's old build_ext took no notice of this directive, so a copied module may name another project's files."""

    def kept(line: re.Match[str]) -> str:
        tails = tuple("/" + re.sub(r"^(\.\.?/)+", "", name) for name in line[1].replace(",", " ").split())
        return line[0] if any(f"/{file}".endswith(tails) for file in files) else "#"

    return re.sub(r"(?m)^# *distutils: *sources *= *(\.\./[^\r\n]*)", kept, text)


def _at_level_2(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    first = f"# cython: language_level=2{newline}{OLD_CYTHON}{newline}"
    return text if "language_level" in text else first + text.removeprefix("\ufeff")


def _calls_without(rule: Rule, text: str) -> Iterator[int]:
    for function, position in rule.calls.items():
        for call in Module(text).calls(re.escape(function)) if function.rpartition(".")[2] in text else ():
            if len(call.args) < position and not {rule.keyword, None} & {each.arg for each in call.keywords}:
                yield call.lineno


def _is_built(file: str, folders: Collection[str] | None) -> bool:
    """Whether a file may go into a wheel, or into making one."""
    inner = [posixpath.relpath(file, folder) for folder in folders or ["."]]
    return SUPPLIED not in file and any(not each.startswith("../") and not _ASIDE.match(each) for each in inner)
