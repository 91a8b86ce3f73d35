"""Every page of an index, and its manifest. They depend on nothing but the records."""

import json
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from torchmatrix.compat.versions import order
from torchmatrix.index.picker import grid, picker_data
from torchmatrix.index.record import MANIFEST, Manifest, Published


def render_pages(records: Sequence[Published]) -> dict[str, bytes]:
    """The content of every page by its key, ordered so that a page comes before those that link to it."""
    wheels = sorted(records, key=lambda wheel: (wheel.package, order(wheel.torch), order(wheel.cuda), wheel.rank))
    pairs: dict[str, dict[str, list[Published]]] = {}
    for wheel in wheels:
        pairs.setdefault(wheel.pair, {}).setdefault(wheel.package, []).append(wheel)
    # GitHub Pages would otherwise put the folder through Jekyll.
    pages = {".nojekyll": ""}
    for pair, packages in pairs.items():
        for package, files in packages.items():
            pages[f"{pair}/{package}/index.html"] = _render("files.html", title=f"{package} for {pair}", wheels=files)
        pages[f"{pair}/index.html"] = _render("packages.html", title=pair, packages=packages)
    pages[MANIFEST] = json.dumps(Manifest(wheels=wheels).model_dump(mode="json"), indent=1) + "\n"
    names = list(dict.fromkeys(wheel.package for wheel in wheels))
    title = f"{names[0]} wheels" if len(names) == 1 else "Wheels"
    pages["index.html"] = _render("picker.html", title=title, data=picker_data(wheels), grid=grid(wheels))
    return {key: text.encode() for key, text in pages.items()}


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
