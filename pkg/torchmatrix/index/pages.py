"""Every page of an index, and its manifest. They depend on nothing but the records."""

import posixpath
import re
from collections.abc import Sequence
from functools import cache
from html import escape
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from torchmatrix.compat.versions import order
from torchmatrix.files.versioned import Record
from torchmatrix.index.grid import grid
from torchmatrix.index.picker import Picker
from torchmatrix.index.reach import Reach
from torchmatrix.index.record import MANIFEST, LaterEvidence, Manifest, Published, Yank


def is_front_page(content: bytes) -> bool:
    return bool(re.search(rb'<meta name="generator" content="torchmatrix(, with yanks)?">', content))


def render_pages(
    records: Sequence[Published], yanks: Sequence[Yank] = (), evidence: Sequence[LaterEvidence] = ()
) -> dict[str, bytes]:
    """The content of every page by its key, ordered so that a page comes before those that link to it."""
    ordered = sorted(records, key=lambda wheel: (wheel.package, _order(wheel.torch), _order(wheel.cuda), wheel.rank))
    manifest = Manifest.model_construct(wheels=ordered, yanks=list(yanks), evidence=list(evidence))
    wheels = list(map(manifest.with_evidence, ordered))
    reach, standing = Reach(wheels), []
    links: dict[str, dict[str, list[str]]] = {}
    for wheel in wheels:
        if (yank := manifest.yank_of(wheel)) is None:
            standing.append(wheel)
        more = f' data-dist-info-metadata="sha256={wheel.metadata_sha256}"'
        more += f' data-yanked="{escape(yank.reason)}"' if yank else ""
        for folder in (pair.folder for pair in reach.pairs(wheel)):
            link = _link(wheel, _address(wheel, f"{folder}/{wheel.package}"), more)
            links.setdefault(folder, {}).setdefault(wheel.package, []).append(link)
    # GitHub Pages would otherwise put the folder through Jekyll.
    pages = {".nojekyll": ""}
    for pair, packages in links.items():
        for package, files in packages.items():
            pages[f"{pair}/{package}/index.html"] = _render("files.html", title=f"{package} for {pair}", links=files)
        pages[f"{pair}/index.html"] = _render("packages.html", title=pair, packages=packages)
    pages[MANIFEST] = _manifest_text(manifest)
    pages["index.html"] = _front_page(standing, reach, has_yanks=len(standing) < len(wheels))
    return {key: text.encode() for key, text in pages.items()}


def _front_page(wheels: Sequence[Published], reach: Reach, *, has_yanks: bool) -> str:
    """It is a --find-links page too. uv takes a yanked file from such a page, so it must list none."""
    picker = Picker(sorted(wheels, key=lambda wheel: wheel.rank, reverse=True), reach)
    links = [_link(wheel, wheel.url, f' data-offers="{offers}"') for wheel, offers in picker.wheels]
    names = list(dict.fromkeys(wheel.package for wheel in wheels))
    return _render(
        "picker.html",
        title=f"{names[0]} wheels" if len(names) == 1 else "Wheels",
        # A release from before yanks would write pages without them. It refuses a page whose mark it does not know.
        generator="torchmatrix, with yanks" if has_yanks else "torchmatrix",
        data=picker.data,
        grid=grid(wheels),
        links=links,
    )


def _address(wheel: Published, folder: str) -> str:
    """The address of the wheel's file, on a page in that folder."""
    if wheel.is_elsewhere:
        return wheel.url
    is_beside = folder == posixpath.dirname(wheel.key)
    return quote(wheel.wheel if is_beside else "../" * (folder.count("/") + 1) + wheel.key)


def _link(wheel: Published, address: str, more: str) -> str:
    """A record's names, addresses and hashes have forms that need no escaping."""
    python = f' data-requires-python="{escape(wheel.requires_python)}"' if wheel.requires_python else ""
    metadata = f' data-core-metadata="sha256={wheel.metadata_sha256}"'
    return f'<a href="{address}#sha256={wheel.sha256}"{python}{metadata}{more}>{wheel.wheel}</a><br>'


def _manifest_text(manifest: Manifest) -> str:
    """One record on each line, which is quick to write and easy to read in a diff."""

    def listed(records: Sequence[Record]) -> str:
        return "[\n" + ",\n".join(record.model_dump_json() for record in records) + "\n]" if records else "[]"

    lists = f'"wheels": {listed(manifest.wheels)}, "yanks": {listed(manifest.yanks)}'
    return f'{{"version": {manifest.version}, {lists}, "evidence": {listed(manifest.evidence)}}}\n'


_order = cache(order)


def _render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("torchmatrix.index"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
