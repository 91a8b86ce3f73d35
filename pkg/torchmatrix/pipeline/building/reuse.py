"""Decide whether a wheel in dist/ is up to date, so that it need not be built again."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from torchmatrix import __version__
from torchmatrix.compat import old_code
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.engines.steps import inside_tree
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import fingerprint
from torchmatrix.packages.recipe import Recipe
from torchmatrix.pipeline.building.spec import WheelSpec
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.project import Project
from torchmatrix.records.build import BuildRecord, Built, finished_builds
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
    """This combination's own wheel, or that of another Python if it serves this one too."""
    combination = wanted.combination
    candidates = [
        built
        for built in finished_builds(out, f"{cuda_tag(combination.cuda)}-torch{combination.torch}-py*")
        if built.record.inputs_but_python == wanted.inputs_but_python
        and _as_asked(built.record, wanted, environments)
        and _is_current(built.record, wanted, project)
    ]
    own = (built for built in candidates if built.record.id == combination.id)
    others = (built for built in candidates if admits(parse_wheel_filename(built.record.wheel)[3], combination.python))
    return next(own, None) or next(others, None)


def _is_current(record: BuildRecord, wanted: WheelSpec, project: Project) -> bool:
    """Whether the combination that compiled it still has the same pins."""
    for combination in project.matrix.combinations:
        if combination.id == record.built_as:
            # A stale lock of a combination that was not asked for only keeps its wheel from being reused.
            with suppress(BadInput):
                spec = with_inputs(replace(wanted, combination=combination), project.recipe(combination))
                return spec.inputs == record.inputs
    return False


def _as_asked(record: BuildRecord, wanted: WheelSpec, environments: Environments) -> bool:
    options = environments.options
    if options.name not in ("auto", record.engine) or (environments.locked and record.unlocked):
        return False
    if record.engine == "local":
        return options.name == "local" or not options.base_image
    return options.pull != "always" and record.base.image == (options.base_image or wanted.combination.image.name)
