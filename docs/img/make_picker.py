"""Make picker.png from real wheels: `python docs/img/make_picker.py DIST [GPU]`. It needs Chromium."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.browser import chromium
from support.serving import serving
from support.tool import torchmatrix


def main(dist: str, gpu: str = "any") -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        torchmatrix("publish", "--out", dist, "--to", site := Path(folder, "site"))
        with serving(site) as server, chromium(Path(folder, "profile"), {"localhost": server.server_port}) as page:
            page.open("http://localhost:8000/")
            page.choose(gpu=gpu)
            Path(__file__).with_name("picker.png").write_bytes(page.screenshot(width=1240))


if __name__ == "__main__":
    main(*sys.argv[1:])
