"""Read someone's index: its manifest, and a wheel with the hash that it lists."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import BadInput, CheckFailed, MachineLacks, TorchmatrixError, closest
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.versioned import read_record
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.download import NetworkError, TooLarge, download
from torchmatrix.index.record import MANIFEST, Manifest, Published

_LARGEST_MANIFEST = 256 << 20
# A static file starts to arrive at once. This is pip's own limit on silence.
_PATIENCE = 15
_NAME_IT = "Give --index the address of the index's front page, or its folder."
_BELOW_THE_TOP = re.compile(r"/cu[0-9]+/torch[0-9][^/]*/(?:[^/]+/)?$")
_WITHOUT_SCHEME = re.compile(r"(?:[^/]*@)?(?:[\w-]+(?:\.[\w-]+)+(?::[0-9]+)?|[\w-]+:[0-9]+)(?:/|$)")


@dataclass(frozen=True)
class RemoteIndex:
    url: str
    """The address of the index's top folder. It may hold a login, which is never shown."""

    @classmethod
    def at(cls, text: str) -> "RemoteIndex":
        if "://" not in text and _WITHOUT_SCHEME.match(text) and not os.path.exists(text.partition("/")[0]):
            fix = "If it is an address, begin it with https:// or http://."
            raise BadInput("there is no such folder", fix, place="--index")
        try:
            parts = urlsplit(text if "://" in text else Path(text).expanduser().resolve().as_uri())
            is_url = parts.scheme == "file" or (
                parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            )
        except ValueError:
            is_url = False
        if not is_url:
            raise BadInput("this is neither an HTTP address nor a folder", _NAME_IT, place="--index")
        folder = parts.path.removesuffix("/index.html").removesuffix(f"/{MANIFEST}").rstrip("/")
        return cls(parts._replace(path=f"{folder}/", query="", fragment="").geturl())

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def wheels(self, wanted: Requirement) -> list[Published]:
        listed, name = self._manifest.wheels, canonicalize_name(wanted.name)
        if not (named := [wheel for wheel in listed if wheel.package == name]):
            names = sorted({wheel.package for wheel in listed})
            guess = closest(name, names)
            fix = f"Did you mean {guess}?" if guess else f"It has {', '.join(names[:20]) or 'nothing'}."
            raise BadInput(f"the index has no package {name}", fix, place=str(self))
        if not (found := [wheel for wheel in named if wanted.specifier.contains(wheel.rank[0], prereleases=True)]):
            versions = dict.fromkeys(version.public for version in sorted(wheel.rank[0] for wheel in named))
            raise BadInput(
                f"the index has no {name}{wanted.specifier}", f"It has {', '.join(versions)}.", place=str(self)
            )
        return found

    def yanks(self, wheels: list[Published]) -> dict[str, str]:
        """The reason for each of these wheels that is yanked, by its name."""
        return {wheel.wheel: yank.reason for wheel in wheels if (yank := self._manifest.yank_of(wheel))}

    def fetch(self, wheel: Published, folder: Path) -> Path:
        file = folder / wheel.wheel
        try:
            download(urljoin(self.url, wheel.url), file, limit=wheel.size, patience=_PATIENCE)
        except NetworkError as error:
            if not isinstance(error, TooLarge):
                raise self._unreachable(wheel.wheel, error) from None
        if file_sha256(file) != wheel.sha256:
            fix = "Nothing was changed. The file was damaged or replaced: tell the index's owner."
            raise CheckFailed(f"{wheel.wheel} does not have the hash that the index lists", fix, place=str(self))
        return file

    @cached_property
    def _manifest(self) -> Manifest:
        with scratch_folder() as scratch:
            try:
                download(self.url + MANIFEST, scratch / MANIFEST, limit=_LARGEST_MANIFEST, patience=_PATIENCE)
                return read_record(scratch / MANIFEST, Manifest, _NAME_IT)
            except NetworkError as error:
                if error.status == 404:
                    raise BadInput(f"there is no {MANIFEST} here", self._where_else(), place=str(self)) from None
                raise self._unreachable(MANIFEST, error) from None
            except BadInput as error:
                # The message quotes the manifest, which could hold terminal escape codes.
                cause = "".join(each if each.isprintable() else "?" for each in error.cause)
                raise BadInput(cause, error.fix, place=f"{self}{MANIFEST}") from None

    def _where_else(self) -> str:
        """The fix for an address with no manifest. People often give the deeper address that they use with pip."""
        if below := _BELOW_THE_TOP.search(str(self)):
            return f"This is one torch's part of an index. Give its top: `--index {str(self)[: below.start()]}/`."
        return _NAME_IT

    def _unreachable(self, what: str, error: NetworkError) -> TorchmatrixError:
        is_refused = error.status in (401, 403)
        fix = "Check the login: https://USER:TOKEN@HOST/." if is_refused else "Check the network, and run this again."
        return MachineLacks(f"cannot download {what}: {error}", fix, place=str(self))
