"""`lock`: pin what can be resolved, keep the pins that still fit, and report the rest."""

from dataclasses import dataclass, field, replace

from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.files.versioned import write_record
from torchmatrix.host.failures import tells_of_full_disk
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.lockfile import Lock, PackageSet, Pins, SourcePin
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.project import LocalProject
from torchmatrix.packages.pinning import locked_set, resolve
from torchmatrix.packages.recipe import PypiRequest, Request, set_name
from torchmatrix.packages.registry import RegistryUnreachable, image_digest
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.pipeline.project import open_project, source_request


@dataclass(frozen=True)
class Unresolved:
    id: str
    part: str
    reason: str


@dataclass
class Locking:
    matrix: Matrix
    reporter: Reporter
    ask_registries: bool
    unresolved: list[Unresolved] = field(default_factory=list)
    _sets: dict[str, PackageSet] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)

    def write(self) -> Lock:
        matrix, old = self.matrix, self.matrix.lock
        if old.source and old.source.request != source_request(matrix):
            matrix = replace(matrix, lock=old.model_copy(update={"source": None}))
        project = open_project(matrix)
        combinations, images = {}, dict[str, str]()
        for combination in matrix.combinations:
            self.reporter.stage(combination.id, "resolve")
            combinations[combination.id] = self._pin(combination, dict(project.unpinned_recipe(combination).requests))
            if digest := images.get(combination.image.name) or self._digest(combination):
                images[combination.image.name] = digest
            missing = [item.part for item in self.unresolved if item.id == combination.id]
            self.reporter.done(combination.id, f"locked but for {', '.join(missing)}" if missing else "locked")
        if not self._sets:
            raise MachineLacks(f"nothing could be resolved: {self.unresolved[0].reason}", "The lock is left as it was.")
        revision = None if isinstance(project.source.project, LocalProject) else project.source.revision
        lock = Lock(
            torch=dict(matrix.patches),
            source=SourcePin(request=source_request(matrix), revision=revision) if revision else None,
            images=images,
            combinations=combinations,
            sets=dict(sorted(self._sets.items())),
        )
        write_record(matrix.lock_path, lock)
        return lock

    def _pin(self, combination: Combination, requests: dict[str, Request]) -> dict[str, str]:
        names: dict[str, str] = {}
        for part, request in requests.items():
            name = set_name(part, request)
            if name not in self._sets and name not in self._failures:
                others = {other: self._sets[names[other]].packages for other in names}
                try:
                    self._sets[name] = PackageSet(
                        request=request.lines, packages=self._set(combination, part, request, others)
                    )
                except MachineLacks as error:
                    if tells_of_full_disk(error.cause):
                        raise
                    self._failures[name] = error.cause
                except BadInput as error:
                    error.place = combination.id
                    raise
            if name in self._sets:
                names[part] = name
            else:
                self.unresolved.append(Unresolved(combination.id, part, self._failures[name]))
        return names

    def _set(self, combination: Combination, part: str, request: Request, others: dict[str, Pins]) -> Pins:
        old = self.matrix.lock
        if (same := old.sets.get(set_name(part, request))) and same.request == request.lines:
            return same.packages
        if isinstance(request, PypiRequest) and request.agrees_with and "tools" not in others:
            raise MachineLacks("it must agree with the tools, which are not resolved")
        previous = locked_set(old, combination.id, part)
        return resolve(request, previous.packages if previous else {}, others)

    def _digest(self, combination: Combination) -> str | None:
        image = combination.image
        if image.name in self.matrix.lock.images or "@" in image.name:
            return self.matrix.lock.images.get(image.name) or image.name.partition("@")[2]
        host = image.reference.partition("/")[0]
        reason = self._failures.get(host) if self.ask_registries else "--pull is never, so no registry was asked"
        if reason is None:
            try:
                return image_digest(image.reference)
            except MachineLacks as error:
                reason = error.cause
                if isinstance(error, RegistryUnreachable):
                    self._failures[host] = reason
        self.unresolved.append(Unresolved(combination.id, "image", reason))
        return None
