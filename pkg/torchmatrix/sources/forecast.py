"""Say what a build will meet, from the sources alone: what it will mend, what may stop it, and what may change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from torchmatrix.compat import old_code
from torchmatrix.compat.old_code import Rule
from torchmatrix.inside.shared.cpp_text import line_of
from torchmatrix.inside.shared.layout import PORTED_HEADERS
from torchmatrix.inside.shared.lockstep import SYNCHRONISED, UNSYNCHRONISED, unsynchronised_exchange
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.sources.cpp_files import CPP_ENDINGS, is_aside, own_cpp, with_included
from torchmatrix.sources.mending import mended, mendings_of
from torchmatrix.sources.old_cpp import old_cub_folders
from torchmatrix.sources.old_python.edits import changed_defaults
from torchmatrix.sources.source import Source
from torchmatrix.sources.system_libraries import system_libraries

Kind = Literal["mended", "blocks", "changes results"]
_WORDS = {"mended": "will mend", "blocks": "may block the build", "changes results": "may change results"}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    rule: str
    text: str
    places: tuple[str, ...]
    """Each is a file, or a file and a line."""

    def __str__(self) -> str:
        # What is mended needs no visit, so one place is enough to say.
        shown = 1 if self.kind == "mended" else 5
        more = f" and {len(self.places) - shown} more" if self.places[shown:] else ""
        return f"{_WORDS[self.kind]}: {', '.join(self.places[:shown])}{more}: {self.text} [{self.rule}]"


def forecast(source: Source, folders: list[str], combination: Combination, settings: BuildSettings) -> list[Finding]:
    """What only a compiler's error reveals is not listed. The build reports that when it mends it."""
    on = settings.mend.rules(combination.versions)
    code = own_cpp(source.tree.without(old_cub_folders(source.tree)), folders)
    edits = _edited_files(mended(source, on, combination.python, folders), source, folders)
    findings = [Finding("mended", rule, on[rule].mend, files) for rule, files in edits.items()]
    findings += [each for each in _removed_apis(code, combination, on) if each.rule not in edits]
    findings += _lockstep(code, combination, on)
    findings += (Finding("changes results", *each) for each in changed_defaults(source, combination.versions, folders))
    for library in system_libraries(source.tree, code):
        if library.apt not in settings.apt and not library.is_conditional:
            text = f"it needs {library.name}. Install {library.apt}, and name it in `build.apt` or --apt"
            findings.append(Finding("blocks", "system-library", text, (f"{library.file}:{library.line}",)))
    for folder in source.empty_submodules:
        text = "this submodule is empty; run `git submodule update --init --recursive`"
        findings.append(Finding("blocks", "empty-submodule", text, (folder,)))
    return sorted(findings, key=lambda each: list(_WORDS).index(each.kind))


def _edited_files(copy: Source, source: Source, folders: list[str]) -> dict[str, tuple[str, ...]]:
    """By rule. The C++ of the project's other packages, and of its tests, counts only if these packages include it."""
    if not (changes := mendings_of(copy)):
        return {}
    above = {str(parent) for folder in folders for parent in PurePosixPath(folder).parents}
    others = source.tree.without(set(source.package_folders()) - above - set(folders))
    shared = (file for file in others.files if file.endswith(CPP_ENDINGS) and not is_aside(file))
    used = with_included(source.tree, [*shared, *own_cpp(source.tree, folders)])
    files = {
        change.kind: tuple(file for file in change.files if file in used or not file.endswith(CPP_ENDINGS))
        for change in changes
    }
    return {rule: files[rule] for rule in files if files[rule]}


def _removed_apis(code: Mapping[str, str], combination: Combination, on: Mapping[str, Rule]) -> Iterator[Finding]:
    claimed: set[tuple[str, int]] = set()
    for name, rule in old_code.cpp_rules().items():
        uses = {file: use for file, text in code.items() if (use := rule.use_in(text))}
        # A header belongs to the first row that names it.
        uses = {file: use for file, use in uses.items() if (file, use.start()) not in claimed}
        claimed.update((file, use.start()) for file, use in uses.items())
        is_ported = any(f"/{file}".endswith(f"/{PORTED_HEADERS}/{rule.include}") for file in code)
        if not uses or is_ported or not rule.applies(combination.versions):
            continue
        places = tuple(f"{file}:{line_of(use)}" for file, use in uses.items())
        if name in on:
            yield Finding("mended", name, rule.mend, places)
        else:
            api = rule.api_of(next(iter(uses.values())))
            yield Finding(
                "blocks", name, f"it uses {api}, which {rule.of} dropped after {rule.last}. {rule.port}", places
            )


def _lockstep(code: Mapping[str, str], combination: Combination, on: Mapping[str, Rule]) -> Iterator[Finding]:
    new = [arch for arch in combination.code.sass if arch.major >= 7]
    unaware = {file: text for file, text in code.items() if not SYNCHRONISED.search(text)}
    uses = {file: UNSYNCHRONISED.search(text) or unsynchronised_exchange(text) for file, text in unaware.items()}
    places = tuple(f"{file}:{line_of(use)}" for file, use in uses.items() if use)
    if not places or not new:
        return
    rule = old_code.rules()["warp-lockstep"]
    if "warp-lockstep" in on and not any(arch.suffix for arch in new):
        yield Finding("mended", "warp-lockstep", rule.mend, places)
    else:
        yield Finding("changes results", "warp-lockstep", f"this is {rule.api}. {rule.port}", places)
