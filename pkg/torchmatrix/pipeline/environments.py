"""Each combination's environment, on the chosen engine, prepared once for all the stages of a run."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from torchmatrix.engines.protocol import BaseUnavailable, Choice, Engine, EngineOptions, Environment
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.packages.pinning import with_resolved_pins
from torchmatrix.packages.recipe import Recipe
from torchmatrix.pipeline.progress import Reporter, Task


@dataclass(frozen=True)
class Prepared:
    environment: Environment
    pins: Mapping[str, Pins]
    unlocked: list[str]


class Environments:
    def __init__(
        self, options: EngineOptions, reporter: Reporter, *, locked: bool | None = False, engine: Engine | None = None
    ) -> None:
        """`locked` says whether a missing pin is an error or a warning. It is None where there can be no lock."""
        self.options = options
        self.locked = locked
        self._reporter = reporter
        self._choice = Choice(engine, "it was given") if engine else None
        self._choosing = threading.Lock()
        self._prepared: dict[str, Prepared] = {}

    @property
    def choice(self) -> Choice:
        """The chosen engine. It is chosen on first use, so that a run with nothing to do asks no daemon."""
        from torchmatrix.engines.choice import choose_engine

        with self._choosing:
            if self._choice is None:
                self._choice = choose_engine(self.options)
                self._reporter.note(f"engine: {self._choice.engine.name} ({self._choice.reason})")
            return self._choice

    def prepare(self, recipe: Recipe, task: Task) -> Prepared:
        if recipe.combination.id not in self._prepared:
            with task.stage("environment"):
                self._prepared[recipe.combination.id] = self._with_fallback(recipe, task)
        return self._prepared[recipe.combination.id]

    def _with_fallback(self, recipe: Recipe, task: Task) -> Prepared:
        try:
            return self._prepare(self.choice.engine, recipe, task)
        except BaseUnavailable as unavailable:
            fallback = self.choice.fallback
            if fallback is None or self.options.base_image:
                raise
            try:
                fallback.requests(recipe)
            except MachineLacks as lack:
                raise MachineLacks(f"{unavailable.cause}; and {lack.cause}", unavailable.fix) from lack
            task.warn(f"{unavailable.cause}; using the {fallback.name} engine instead")
            return self._prepare(fallback, recipe, task)

    def _prepare(self, engine: Engine, recipe: Recipe, task: Task) -> Prepared:
        requests = engine.requests(recipe)
        unlocked = [part for part in requests if part not in recipe.pins]
        pinned_otherwise = self.options.base_image or "@" in recipe.combination.image.name
        if engine.name != "local" and not recipe.digest and not pinned_otherwise:
            unlocked.append("image")
        if unlocked and self.locked:
            cause = f"the lock has no pins for {', '.join(unlocked)}"
            raise BadInput(cause, "Run `torchmatrix lock`, or leave out --locked.")
        if unlocked and self.locked is not None:
            task.warn(f"not locked, so resolved now: {', '.join(unlocked)}. `torchmatrix lock` pins them")
        pinned = with_resolved_pins(recipe, requests)
        return Prepared(engine.prepare(pinned, task.log), pinned.pins, unlocked)
