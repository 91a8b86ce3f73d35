"""Options that go together, as one parameter of a command. typer itself knows only flat lists of options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

from torchmatrix.cli import options
from torchmatrix.cli.output import warn
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from torchmatrix.engines.protocol import EngineOptions
    from torchmatrix.matrix.combination import Combination
    from torchmatrix.matrix.matrix import Matrix


@dataclass(frozen=True)
class Selected:
    """A matrix file, and the combinations of it that a command is to work on."""

    selectors: options.Selectors = None
    everything: options.All = False
    shard: options.Shard = None
    matrix_file: options.MatrixFile = options.MATRIX

    @property
    def is_narrowed(self) -> bool:
        return bool(self.selectors or self.everything or self.shard)

    def open(self) -> "tuple[Matrix, list[Combination]]":
        """Read the matrix and select from it. Only the warnings about the selected combinations are printed."""
        from torchmatrix.matrix.matrix import read_matrix
        from torchmatrix.matrix.selectors import Selection

        matrix = read_matrix(self.matrix_file)
        chosen = matrix.select(Selection(self.selectors or (), self.everything, self.shard))
        for warning in matrix.warnings_for(chosen):
            warn(warning)
        return matrix, chosen

    def split(self, trailing: list[str]) -> "tuple[Selected, list[str]]":
        """The words after `--` are selectors if each matches a combination, and else arguments for the tests."""
        from torchmatrix.matrix.matrix import read_matrix
        from torchmatrix.matrix.selectors import matching

        ids = [each.id for each in read_matrix(self.matrix_file).combinations] if trailing else []
        try:
            for word in trailing:
                matching(word, ids)
        except BadInput:
            return self, trailing
        return replace(self, selectors=[*(self.selectors or []), *trailing]), []


@dataclass(frozen=True)
class EngineFlags:
    engine: options.Engine = options.EngineName.auto
    base_image: options.BaseImage = None
    pull: options.Pull = options.PullPolicy.missing
    setup_network: options.SetupNetwork = None
    image_cache: options.ImageCache = None

    def checked(self, *, push_images: bool = False) -> "EngineOptions":
        from torchmatrix.engines.protocol import EngineOptions
        from torchmatrix.matrix.values import image_name

        for flag, image in (("--base-image", self.base_image), ("--image-cache", self.image_cache)):
            try:
                image_name(image or "none")
            except ValueError as error:
                raise BadInput(str(error), place=flag) from error
        if push_images and not self.image_cache:
            fix = "Name a repository with --image-cache."
            raise BadInput("there is nowhere to push to", fix, place="--push-images")
        return EngineOptions(
            self.engine.value, self.base_image, self.pull.value, self.setup_network, self.image_cache, push_images
        )


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command for typer, so that each field of a dataclass parameter becomes an option of its own."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}

    @wraps(command)
    def run(**values: object) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for each in own
        for parameter in (inspect.signature(each.annotation).parameters.values() if each.name in groups else [each])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
