"""Where a wheel's files are installed, and which import reaches each."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

_MODULE = re.compile(r"(\w+)(?:\.py|(?:\.cpython-[^.]+|\.abi3)?\.so)")


@dataclass(frozen=True, order=True)
class Root:
    """The outermost package that a wheel owns, or a module in none. Namespace packages belong to no one wheel."""

    path: str
    """Below site-packages, and without a module's ending."""
    is_package: bool

    @property
    def name(self) -> str:
        return self.path.replace("/", ".")


def installed_path(path: str) -> str:
    return re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", path)


def is_in_site(path: str) -> bool:
    """Whether it is a part of the code, unlike the dist-info, scripts, headers and data for the prefix."""
    return not re.match(r"[^/]+\.(dist-info|data)/", installed_path(path))


def module_name(path: str) -> str | None:
    """The name under which Python would import this installed file."""
    *folders, file = path.split("/")
    match = _MODULE.fullmatch(file)
    return ".".join([*folders, match[1]]).removesuffix(".__init__") if match else None


def packages_among(paths: Iterable[str]) -> set[str]:
    """The folders that have an `__init__`."""
    parts = (path.rpartition("/") for path in paths)
    return {folder for folder, _, file in parts if folder and module_name(file) == "__init__"}


def root_of(path: str, packages: Collection[str]) -> Root | None:
    """None for a file that lies in no package, and that cannot be imported."""
    *folders, file = path.split("/")
    for depth, folder in enumerate(folders, 1):
        if not re.fullmatch(r"[\w-]+", folder):
            return None
        if (above := "/".join(folders[:depth])) in packages:
            return Root(above, is_package=True)
    name = module_name(file)
    return Root("/".join([*folders, name]), is_package=False) if name and name != "__init__" else None
