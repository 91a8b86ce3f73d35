"""The manylinux tag that a wheel's symbols allow, by auditwheel's table of policies."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from torchmatrix.compat.versions import order
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.supplied import is_supplied

_ALIASES = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}
# torch itself needs glibc 2.17, so a lower tag would gain nothing.
_LOWEST = (2, 17)


@dataclass(frozen=True)
class Policy:
    glibc: str
    versions: frozenset[str]
    families: frozenset[str]
    libraries: frozenset[str]

    @property
    def tag(self) -> str:
        return f"manylinux_{self.glibc.replace('.', '_')}_x86_64"

    def excess(self, binaries: Sequence[Binary]) -> list[str]:
        """The symbol versions that these binaries need and this policy lacks, each with a symbol that needs it."""
        excess = {}
        for binary in binaries:
            for version in binary.versions - self.versions:
                if version.partition("_")[0] in self.families:
                    symbol = next((name for name, needs in binary.undefined.items() if needs == version), None)
                    excess[version] = f"{version} ({symbol})" if symbol else version
        return [excess[version] for version in sorted(excess)]


def claimed_glibc(platform: str) -> str | None:
    if match := re.match(r"manylinux_([0-9]+)_([0-9]+)_", platform):
        return f"{match[1]}.{match[2]}"
    return _ALIASES.get(platform.partition("_")[0])


def policy_for(glibc: str) -> Policy:
    return [policy for policy in _policies() if order(policy.glibc) <= max(order(glibc), (2, 5))][-1]


def lowest_policy(binaries: Sequence[Binary]) -> Policy | None:
    fitting = (policy for policy in _policies() if order(policy.glibc) >= _LOWEST and not policy.excess(binaries))
    return next(fitting, None)


def foreign_libraries(binaries: Sequence[Binary]) -> list[str]:
    """What is needed, and comes with neither the system, torch, the driver nor the wheel."""
    known = _policies()[-1].libraries | own_libraries(binaries).keys() | {"ld-linux-x86-64.so.2"}
    return sorted(
        {name for binary in binaries for name in binary.needed if name not in known and not is_supplied(name)}
    )


def own_libraries(binaries: Sequence[Binary]) -> dict[str, Binary]:
    return {name: binary for binary in binaries for name in (binary.soname, binary.path.rpartition("/")[2]) if name}


@cache
def _policies() -> list[Policy]:
    policies = []
    for entry in json.loads(files("auditwheel").joinpath("policy/manylinux-policy.json").read_text()):
        if (glibc := claimed_glibc(entry["name"] + "_")) and (table := entry["symbol_versions"].get("x86_64")):
            versions = frozenset(f"{family}_{number}" for family, numbers in table.items() for number in numbers)
            policies.append(Policy(glibc, versions, frozenset(table), frozenset(entry["lib_whitelist"])))
    return sorted(policies, key=lambda policy: order(policy.glibc))
