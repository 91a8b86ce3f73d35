"""Decide whether a wheel in dist/ is up to date, so that it need not be built again."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from torchmatrix import __version__
from torchmatrix.compat import old_code
from torchmatrix.compat.torch_versions import FIRST_STABLE, TorchVersions
from torchmatrix.compat.versions import cuda_serves, cuda_tag, order
from torchmatrix.engines.steps import inside_tree
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import fingerprint
from torchmatrix.matrix.combination import Combination
from torchmatrix.packages.recipe import Recipe
from torchmatrix.pipeline.building.schedule import oldest_first
from torchmatrix.pipeline.building.spec import WheelSpec
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.project import Project
from torchmatrix.records.build import BuildRecord, Built, finished_builds
from torchmatrix.sources.cpp_files import may_be_stable
from torchmatrix.wheels.tags import admits


def with_inputs(wanted: WheelSpec, recipe: Recipe) -> WheelSpec:
    combination = wanted.combination
    shared = [
        [__version__, inside_tree().sha256, old_code.digest()],
        [wanted.source.tree.sha256, wanted.source.revision, wanted.source.changes],
        [wanted.package, wanted.settings.model_dump()],
        [combination.label, combination.code, combination.archs_are_named, combination.gcc],
        [combination.image.name, recipe.digest],
        [recipe.pins.get(part) for part in ("compilers", "libstdcxx", "utilities", "cuda")],
    ]
    own = [{part: request.lines for part, request in recipe.requests.items()}, recipe.pins]
    return replace(wanted, inputs=fingerprint([shared, own]), inputs_but_python=fingerprint(shared))


def find_reusable(wanted: WheelSpec, project: Project, out: Path, environments: Environments) -> Built | None:
    """This combination's own wheel; else that of another Python, or of an earlier torch, if it serves this one too."""
    combination = wanted.combination
    builders = {each.id: each for each in project.matrix.combinations}

    def is_reusable(built: Built) -> bool:
        record, builder = built.record, builders.get(built.record.built_as)
        if builder is None or record.source.subdirectory != wanted.package.subdirectory:
            return False
        if built.is_built_for(combination):
            serves = record.inputs_but_python == wanted.inputs_but_python
        else:
            serves = _serves_later(record, builder, combination)
        is_admitted = record.id == combination.id or admits(parse_wheel_filename(record.wheel)[3], combination.python)
        theirs = replace(wanted, combination=builder)
        return (
            serves and is_admitted and _as_asked(record, theirs, environments) and _is_current(record, theirs, project)
        )

    pair = finished_builds(out, f"{cuda_tag(combination.cuda)}-torch{combination.torch}-py*")
    own_first = sorted(pair, key=lambda built: built.record.id != combination.id)
    older = _earlier(builders.values(), combination) if len(builders) > 1 and may_be_stable(wanted.source.tree) else []
    earlier = (built for each in older for built in _with_range(out, each))
    return next(filter(is_reusable, chain(own_first, earlier)), None)


def _earlier(combinations: Iterable[Combination], later: Combination) -> list[Combination]:
    """Those whose wheel could serve `later` if it used the stable ABI, in the order in which they are built."""
    return sorted((each for each in combinations if _precedes(each, later)), key=oldest_first)


def _precedes(builder: Combination, later: Combination) -> bool:
    is_older = order(FIRST_STABLE) <= order(builder.torch) <= order(later.torch) and builder.label != later.label
    return is_older and cuda_serves(builder.cuda, later.cuda)


def _with_range(out: Path, combination: Combination) -> list[Built]:
    return finished_builds(out, combination.id, lambda record: record.torch_range is not None)


def _serves_later(record: BuildRecord, builder: Combination, later: Combination) -> bool:
    """Whether a stable-ABI wheel allows that torch, and was planned with all the GPU code that `later` asks for."""
    is_allowed = record.torch_range is not None and later.torch in TorchVersions(SpecifierSet(record.torch_range))
    has_ptx = all(any(own.ptx_runs_on(arch) for own in builder.code.ptx) for arch in later.code.ptx)
    return is_allowed and _precedes(builder, later) and has_ptx and set(later.code.sass) <= set(builder.code.sass)


def _is_current(record: BuildRecord, spec: WheelSpec, project: Project) -> bool:
    """Whether the combination that compiled it still has the same sources, settings and pins."""
    # A stale lock of a combination that was not asked for only keeps its wheel from being reused.
    with suppress(BadInput):
        return with_inputs(spec, project.recipe(spec.combination)).inputs == record.inputs
    return False


def _as_asked(record: BuildRecord, wanted: WheelSpec, environments: Environments) -> bool:
    options = environments.options
    if options.name not in ("auto", record.engine) or (environments.locked and record.unlocked):
        return False
    if record.engine == "local":
        return options.name == "local" or not options.base_image
    return options.pull != "always" and record.base.image == (options.base_image or wanted.combination.image.name)
