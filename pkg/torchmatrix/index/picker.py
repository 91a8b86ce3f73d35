"""The data of the front page. What runs on each GPU is worked out here, so that the page's script only filters."""

from collections.abc import Sequence

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch
from torchmatrix.compat.running import serving_code
from torchmatrix.compat.versions import cuda_tag, order
from torchmatrix.host.network import TORCH_INDEX
from torchmatrix.index.grid import LEVELS
from torchmatrix.index.reach import Pair, Reach, pythons, tested_under
from torchmatrix.index.record import Published


class Picker:
    """An *offer* is what the page says of a wheel for one torch build. Most versions say the same, and share theirs."""

    def __init__(self, newest_first: Sequence[Published], reach: Reach) -> None:
        self._gpus = _gpus(newest_first)
        self._offers: list[dict[str, object]] = []
        self._sentences: dict[str, int] = {}
        numbers: dict[object, str] = {}
        self.wheels: list[tuple[Published, str]] = []
        """Each wheel, with the numbers of its offers."""
        for wheel in newest_first:
            if (key := _likeness(wheel)) not in numbers:
                numbers[key] = " ".join(str(self._add_offer(wheel, pair)) for pair in reach.pairs(wheel))
            self.wheels.append((wheel, numbers[key]))
        self.data = {
            "gpus": [
                {"arch": str(arch), "family": family, "names": names} for arch, (family, names) in self._gpus.items()
            ],
            "offers": self._offers,
            "sentences": list(self._sentences),
            "packages": _packages(newest_first),
        }

    def _add_offer(self, wheel: Published, pair: Pair) -> int:
        build = facts.builds().get((pair.torch, pair.cuda))
        able = [gpu for gpu in self._gpus if not (build and build.code) or build.code.runs_on(gpu)]
        self._offers.append(
            {
                "package": wheel.package,
                "torch": pair.torch,
                "cuda": pair.cuda,
                "builtCuda": wheel.cuda,
                "range": wheel.torch_range,
                "pair": pair.folder,
                "pythons": pythons(wheel, pair.torch),
                "torchIndex": None if build and build.on_pypi else f"{TORCH_INDEX}/{cuda_tag(pair.cuda)}",
                "needs": self._sentence(_needs(wheel, wheel.driver)),
                "note": self._sentence(_stable_abi(wheel, pair)),
                "gpus": {str(gpu): self._sentence(support) for gpu in able if (support := _on_gpu(wheel, gpu))},
            }
        )
        return len(self._offers) - 1

    def _sentence(self, text: str) -> int:
        return self._sentences.setdefault(text, len(self._sentences))


def _likeness(wheel: Published) -> object:
    """All that a wheel's offers depend on."""
    torch = (wheel.cuda, wheel.torch, wheel.torch_range)
    tested = frozenset(tested_under(wheel)) if wheel.torch_range else None
    code = (tuple(wheel.sass), tuple(wheel.ptx), tuple(wheel.evidence.items()))
    needs = (wheel.tags, tuple(wheel.pythons), wheel.requires_python, wheel.glibc, wheel.driver, wheel.driver_for_ptx)
    return wheel.package, torch, tested, code, needs


def _packages(newest_first: Sequence[Published]) -> dict[str, object]:
    newest = {wheel.package: wheel for wheel in reversed(newest_first)}
    return {
        name: {"summary": wheel.summary, "homepage": wheel.homepage, "source": wheel.source.model_dump()}
        for name, wheel in newest.items()
    }


def _stable_abi(wheel: Published, pair: Pair) -> str:
    if not wheel.torch_range:
        return ""
    tested = sorted({each.torch for each in tested_under(wheel)}, key=order)
    text = f"It uses only torch's stable ABI, and so serves torch {wheel.serves}."
    if not tested or pair.torch in tested:
        return text
    return f"{text} It was tested under torch {', '.join(tested)}, and not under {pair.torch}."


def _on_gpu(wheel: Published, gpu: Arch) -> str | None:
    if (serving := serving_code(wheel.code, gpu)) is None:
        return None
    arch, kind = serving
    if kind == "ptx":
        needs = _needs(wheel, wheel.driver_for_ptx)
        return f"The driver compiles its {arch} PTX for this GPU at the first launch. {needs}"
    level = wheel.evidence.get(str(arch), "compiled")
    return f"This GPU runs its {arch} code, which was {LEVELS[level]}. {_needs(wheel, wheel.driver)}"


def _needs(wheel: Published, driver: str | None) -> str:
    return f"It needs Linux x86_64 with glibc {wheel.glibc}{f' and driver {driver}' if driver else ''} or newer."


def _gpus(wheels: Sequence[Published]) -> dict[Arch, tuple[str, list[str]]]:
    """The family and cards of each arch, newest first. Archs with no wheel are listed so that the page can say so."""
    held = map(Arch.parse, {arch for wheel in wheels for arch in wheel.sass})
    gpus: dict[Arch, tuple[str, list[str]]] = {Arch(arch.major, arch.minor): ("", []) for arch in held}
    for gpu in facts.gpus():
        if gpu.family:
            gpus[gpu.arch] = (gpu.family, [*gpus.get(gpu.arch, ("", []))[1], gpu.name])
    return dict(sorted(gpus.items(), reverse=True))
