"""From the wheel that a project built to the one that is shipped: label, torch pin, RUNPATH and platform tag."""

import json
import posixpath
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.compat.versions import python_abi
from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.host import process
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.layout import installed_path
from torchmatrix.wheels.manylinux import lowest_policy, own_libraries
from torchmatrix.wheels.python_abi import tag_problems
from torchmatrix.wheels.supplied import supplying_folder
from torchmatrix.wheels.torch_check import add_torch_check
from torchmatrix.wheels.wheel import Wheel

PROVENANCE = "torchmatrix.json"


@dataclass(frozen=True)
class Label:
    text: str
    """The local version label, like cu124.torch2.6.0."""
    cuda: str
    torch: str
    """The release that it was built against."""
    serves: TorchVersions
    python: str
    number: int
    provenance: Mapping[str, object]
    rebuild: str | None
    """The command that an import error under another torch advises. With None, the loader's error stays as it is."""


def label_wheel(wheel: Wheel, label: Label, folder: Path, log: process.Log) -> Path:
    """Change the unpacked wheel, and pack it into `folder`."""
    name, own, _, own_tags = parse_wheel_filename(wheel.file_name)
    local = label.text + (f".{own.local}" if own.local and own.local != label.text else "")
    version = Version(f"{own.public}+{local}")
    for binary in wheel.binaries:
        _set_runpath(wheel, binary, label.cuda)
    if label.rebuild:
        add_torch_check(wheel, _check_facts(f"{name} {version}", label))
    wheel.set_headers("METADATA", {"Requires-Dist": _requires(wheel, label, log)})
    (wheel.dist_info / PROVENANCE).write_text(json.dumps(label.provenance, indent=2, sort_keys=True) + "\n")
    return wheel.renamed(version, label.number, _tags(own_tags, wheel.binaries, label.python)).pack(folder)


def _check_facts(name: str, label: Label) -> dict[str, object]:
    serves = label.serves
    built = {"name": name, "torch": label.torch, "cuda": label.cuda, "build": label.rebuild}
    return built | {"serves": str(serves), "oldest": serves.oldest if serves.is_range else None}


def _tags(own: frozenset[Tag], binaries: list[Binary], python: str) -> list[Tag]:
    policy = lowest_policy(binaries)
    platform = policy.tag if policy else "linux_x86_64"
    promises_too_much = any(tag.abi == "none" or any(tag_problems(tag, binaries)) for tag in own)
    if promises_too_much and any(binary.uses_python for binary in binaries):
        # The project calls its wheel pure or abi3, but has compiled a module for this Python alone.
        return [Tag(python_abi(python).rstrip("m"), python_abi(python), platform)]
    return sorted({Tag(tag.interpreter, tag.abi, platform) for tag in own}, key=str)


def _requires(wheel: Wheel, label: Label, log: process.Log) -> list[str]:
    """The wheel's requirements, with the torch that its binaries need in place of the project's own choice."""
    kept = [label.serves.requirement]
    for text in wheel.headers("METADATA").get_all("Requires-Dist", []):
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            cause = f"the project requires {text!r}, which installers cannot read"
            raise CheckFailed(cause, "Correct it with a patch in `build.patches`.") from None
        if canonicalize_name(requirement.name) != "torch":
            kept.append(text)
        elif not requirement.marker and not requirement.specifier.contains(label.torch, prereleases=True):
            log(f"the project asks for {requirement}; its wheel was built for, and requires, torch {label.torch}")
    return kept


def _set_runpath(wheel: Wheel, binary: Binary, cuda: str) -> None:
    """Point RUNPATH at torch's libraries and not the build's folders, so that any order of imports works."""
    own = own_libraries(wheel.binaries)
    here = posixpath.dirname(installed_path(binary.path))
    paths = [path for path in binary.search_paths if path.startswith(("$ORIGIN", "${ORIGIN}"))]
    for name in binary.needed:
        folder = posixpath.dirname(installed_path(own[name].path)) if name in own else supplying_folder(name, cuda)
        if folder is not None:
            paths.append(f"$ORIGIN/{posixpath.relpath('/' + folder, '/' + here)}".removesuffix("/."))
    set_search_paths(wheel, binary, tuple(dict.fromkeys(paths)))


def set_search_paths(wheel: Wheel, binary: Binary, wanted: tuple[str, ...]) -> None:
    if wanted == binary.search_paths:
        return
    patchelf = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or shutil.which("patchelf")
    if patchelf is None:
        raise MachineLacks("patchelf is missing", "Install it: `pip install patchelf`.")
    changes = [["--remove-rpath"]] if binary.search_paths else []
    changes += [["--set-rpath", ":".join(wanted)]] if wanted else []
    for change in changes:
        if (patched := process.run([patchelf, *change, wheel.root / binary.path])).code:
            raise CheckFailed(
                f"cannot set the RUNPATH of {binary.path}: {patched.tail}", "Check that it is a whole ELF."
            )
