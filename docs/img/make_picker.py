"""Make picker.png from a real index: `python docs/img/make_picker.py MANIFEST [GPU]`. It needs Chromium."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.browser import chromium
from support.serving import serving
from torchmatrix.files.versioned import read_record
from torchmatrix.index.pages import render_pages
from torchmatrix.index.record import Manifest


def main(manifest: str, gpu: str = "any") -> None:
    index = read_record(Path(manifest), Manifest, "Name the manifest.json of an index.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "index.html").write_bytes(render_pages(index.wheels, index.yanks, index.evidence)["index.html"])
        with serving(folder) as server, chromium(Path(folder, "profile"), {"localhost": server.server_port}) as page:
            page.open("http://localhost:8000/")
            page.choose(gpu=gpu)
            Path(__file__).with_name("picker.png").write_bytes(page.screenshot(width=1240))


if __name__ == "__main__":
    main(*sys.argv[1:])
