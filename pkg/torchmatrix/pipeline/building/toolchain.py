"""What a build or a shell tells `inside.activate`."""

from dataclasses import asdict, dataclass

from torchmatrix.compat import facts
from torchmatrix.compat.versions import nearest
from torchmatrix.files.tree import EPOCH
from torchmatrix.inside.compiler.mend.archs import in_order
from torchmatrix.inside.compiler.settings import Policy
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.placeholders import fill_placeholders
from torchmatrix.matrix.settings import BuildSettings


@dataclass(frozen=True)
class CompileOptions:
    jobs: int
    jobs_are_named: bool = False
    """The user's number holds even where a container's limits suggest fewer."""
    plain: bool = False
    timeout: float | None = None
    """Seconds."""
    cache: bool = True
    """Without it, every file is compiled anew, to the same bytes."""

    @property
    def uses_cache(self) -> bool:
        return self.cache and not self.plain


def toolchain_job(
    combination: Combination, settings: BuildSettings, options: CompileOptions, variables: dict[str, str]
) -> dict[str, object]:
    code = combination.code
    mend = [kind for kind, is_on in settings.mend if is_on]
    standards = {torch: release.cxx_min for torch, release in facts.releases().items() if release.cxx_min}
    policy = Policy(
        targets=in_order([*map(str, code.sass), *(f"compute_{arch.number}" for arch in code.ptx)]),
        archs_are_named=combination.archs_are_named,
        cxx_min=standards[nearest(combination.torch, standards)],
        mend=mend,
        system_libraries=bool(settings.apt),
        plain=options.plain,
    )
    own = {
        "TORCH_CUDA_ARCH_LIST": code.torch_arch_list,
        "CUDAARCHS": fill_placeholders("{archs.cmake}", combination),
        **({"FORCE_CUDA": "1"} if "gpu" in mend else {}),
    }
    named = {name: fill_placeholders(value, combination) for name, value in settings.env.items()}
    return {
        "policy": asdict(policy),
        "jobs": options.jobs,
        "jobs_are_named": options.jobs_are_named,
        "setup_args": fill_placeholders(" ".join(settings.setup_args), combination).split(),
        "variables": own | variables | named,
    }


def wheel_variables() -> dict[str, str]:
    """So that a wheel is compiled here, and comes out the same each time."""
    return {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0", "TZ": "UTC", **facts.build_switches()}
