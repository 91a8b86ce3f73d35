"""Choose the root cause, or failing that the first real error, from all that a log shows."""

from torchmatrix.diagnose.explain.rules import Rules
from torchmatrix.diagnose.explain.scan import Findings, Hit


def root_cause(found: Findings, rules: Rules) -> Hit | None:
    order = list(rules.causes)

    def standing(hits: dict[tuple[str, int], Hit], *weights: str) -> list[Hit]:
        keys = sorted(hits, key=lambda key: (hits[key].line, order.index(key[0]), key[1]))
        return [hits[key] for key in keys if hits[key].sign.weight in weights and _holds(hits[key], found)]

    def deepest(hit: Hit, others: list[Hit]) -> Hit:
        hit = next((other for other in others if other.name in rules.causes[hit.name].yields_to), hit)
        # If several features need a newer arch, report the one that needs the newest, since that arch fixes all.
        return max([hit, *(other for other in others if other.name == hit.name)], key=_arch_floor)

    earlier, latest = found.earlier, found.latest
    if causes := standing(latest.signs, "cause"):
        return deepest(causes[0], causes)
    if symptoms := standing(latest.signs, "symptom"):
        # Installers carry on after a failed optional build, and packages turn a failed import into a warning.
        behind = standing(latest.warnings, "cause") + standing(earlier.signs, "cause")
        if (hit := deepest(symptoms[0], behind)) is not symptoms[0]:
            return hit
        return None if "compiler" in latest.errors else hit
    if "compiler" in latest.errors:
        return None
    if error := latest.errors.get("other"):
        # A warning explains a later error only if that is one of the errors that its cause leads to.
        warned = (hit for hit in standing(latest.warnings, "cause", "hint") if hit.line < error.line)
        return next((hit for hit in warned if (to := rules.causes[hit.name].leads_to) and to.search(error.text)), None)
    if latest.errors:
        # pip reports one package's failure, builds the others, and only then gives up.
        causes = standing(earlier.signs, "cause")
        return deepest(causes[0], causes) if causes else None
    return next(iter(standing(latest.signs, "hint") + standing(latest.warnings, "cause", "hint")), None)


def first_error(found: Findings) -> Hit | None:
    latest, earlier = found.latest.errors, found.earlier.errors
    for errors, kind in (
        (latest, "compiler"),
        (latest, "other"),
        (earlier, "compiler"),
        (earlier, "other"),
        (latest, "summary"),
        (earlier, "summary"),
    ):
        if kind in errors:
            return errors[kind]
    return None


def _arch_floor(hit: Hit) -> int:
    return hit.sign.min_arch or int((hit.values | hit.sign.values).get("min_arch", "0").rstrip("af"))


def _holds(hit: Hit, found: Findings) -> bool:
    """Whether the sign's conditions on the whole log (`min_arch`, `needs` and `unless`) are met."""
    sign, seen = hit.sign, found.context.keys()
    if sign.min_arch and found.archs and min(found.archs) >= sign.min_arch:
        return False
    return sign.needs <= seen and not sign.unless & seen
