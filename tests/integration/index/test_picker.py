"""The front page, in headless Chromium."""

import json
import shlex

import pytest

from support.dists import add_wheel
from support.records import published
from support.serving import serving
from support.tool import torchmatrix
from support.user_pythons import new_venv
from torchmatrix.files.atomic import write_whole
from torchmatrix.index.pages import render_pages
from torchmatrix.packages.pypi import run_uv


@pytest.fixture
def show(page, tmp_path):
    with serving(tmp_path) as server:

        def open_index(*wheels, folder="whl"):
            for key, data in render_pages(wheels).items():
                write_whole(tmp_path / folder / key, data)
            page.open(f"{server.url}/{folder}/index.html?token=1#top")
            assert page.seen("Runtime.exceptionThrown") == []
            return server.url

        yield open_index


def test_the_menus_offer_only_what_exists_and_start_at_the_newest(page, show):
    url = show(
        published("1.9", torch="2.9.0", cuda="12.8"),
        published("1.10", torch="2.9.0", cuda="12.8"),
        published("1.9", torch="2.10.0", cuda="12.6", tag="py3-none"),
        published("1.9", torch="2.10.0", cuda="12.8"),
    )
    assert (page.options("torch"), page.options("cuda")) == (["2.10.0", "2.9.0"], ["12.8", "12.6"])
    page.choose(cuda="12.6")
    assert page.options("python") == ["3.14", "3.13", "3.12", "3.11", "3.10"]
    assert 'name = "torch-wheels"' in page.text("pyproject")
    page.choose(torch="2.9.0")
    assert (page.options("cuda"), page.options("python"), page.options("release")) == (
        ["12.8"],
        ["3.11"],
        ["1.10", "1.9"],
    )
    links = f"{url}/whl/cu128/torch2.9.0/ext/index.html"
    assert page.text("pip") == f"pip install ext==1.10+cu128.torch2.9.0 --find-links {links} --no-binary torch"
    assert [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")] == [
        f"{url}/whl/index.html?token=1"
    ]


def test_the_tools_own_command_installs_the_version_that_is_chosen(page, show):
    url = show(published("1.9"), published("1.10"))
    page.choose(release="1.9")
    assert page.text("torchmatrix") == f"torchmatrix install ext==1.9 --index {url}/whl/"


def test_the_gpu_decides_and_the_grid_shows_what_was_tested(page, show):
    run = {
        "time": "2026-01-02T03:04:05Z",
        "id": "a",
        "status": "passed",
        "gpu": "A10",
        "arch": "sm_86",
        "level": "native",
    }
    show(
        published(
            sass=["sm_70", "sm_80", "sm_86"], ptx=["sm_86"], evidence={"sm_70": "ptx", "sm_86": "native"}, runs=[run]
        ),
        published(torch="2.5.1", sass=["sm_61"], ptx=[]),
    )
    for gpu, answer in {
        "sm_89": "runs its sm_86 code, which was tested on a GPU",
        "sm_90": "compiles its sm_86 PTX",
    }.items():
        page.choose(gpu=f"other {gpu}")
        assert answer in page.text("answer") and page.text("pip")
    page.choose(gpu="other sm_61")
    assert "These do: 1.0 for torch 2.5.1 with CUDA 12.4" in page.text("answer") and page.text("pip") == ""
    rows = page.run("[...document.querySelectorAll('tr')].map(row => [...row.cells].slice(4).map(c => c.textContent))")
    assert rows == [
        ["sm_61", "sm_70", "sm_80", "sm_86", "PTX", "Tests"],
        ["", "ptx", "compiled", "native", "sm_86", "passed on A10"],
        ["compiled", "", "", "", "", "none run"],
    ]


def test_the_page_says_what_the_project_is_and_what_to_do_for_a_torch_that_is_not_listed(page, show):
    about = {"summary": "<b>Fast</b> sorting", "homepage": "https://example.org/ext-9.tar.gz"}
    source = {"project": "git+https://example.org/ext@1f", "subdirectory": "a b"}
    show(published("0.9"), published(torch="2.10.0", cuda="13.0", torch_range=">=2.10", source=source, **about))
    assert page.text("summary") == about["summary"]
    assert page.run("document.getElementById('homepage').href") == about["homepage"]
    assert page.text("build") == "torchmatrix install --from git+https://example.org/ext@1f --subdirectory 'a b'"
    assert "torch >=2.10 with CUDA 13.0" in page.text("range") and "serves torch >=2.10" in page.text("answer")


def test_an_index_with_nothing_to_offer_has_a_page_all_the_same(page, show):
    show()
    assert page.run("document.getElementById('picker').hidden")


def test_pip_is_told_to_trust_a_server_of_plain_http(page, show):
    url = show(published()).replace("127.0.0.1", "lab.test")
    page.open(f"{url}/whl/")
    assert page.text("pip").endswith(f" --trusted-host {url.removeprefix('http://')}")


def test_the_button_copies_the_command(page, show):
    show(published())
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    page.call("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    page.run("document.querySelector('[data-copies=uv]').click()")
    assert page.run("navigator.clipboard.readText()") == page.text("uv") != ""


def test_names_stay_text_in_the_page_and_in_its_commands(page, show):
    name = "</script><img src=x onerror='document.title=1'>\"{{7*7}}"
    run = {"time": "<b>", "id": "a", "status": "passed", "gpu": name, "arch": "sm_86", "level": "native"}
    url = show(published("1!2.0", runs=[run], evidence={"sm_86": "native"}), folder="it's $(here);&")
    assert page.run("document.querySelector('tbody td:last-child').textContent") == f"passed on {name}"
    assert page.run("[document.title, document.querySelectorAll('img, b').length]") == ["ext wheels", 0]
    links = f"{url}/it's%20$(here);&/cu124/torch2.6.0/ext/index.html"
    pin = "ext==1!2.0+cu124.torch2.6.0"
    assert page.text("pip").split(" --no-binary")[0] == shlex.join(
        ["pip", "install", pin, "--find-links", links]
    ).replace('"\'"', "\\'")


def test_a_wheel_that_a_later_build_outranks_is_named_by_its_address(built_once, pythons, page, show, tmp_path):
    for number in (0, 1):
        add_wheel(tmp_path / "dist", built_once, number=number)
        torchmatrix("publish", "--to", "whl", cwd=tmp_path)
    first, later = (published(**json.loads(file.read_text())) for file in sorted(tmp_path.glob("whl/records/*"))[::-1])
    show(first, later.model_copy(update={"sass": ["sm_90"], "ptx": []}))
    page.choose(gpu="other sm_61")
    user = new_venv(tmp_path / "venv", pythons["2.6.0"])
    command = [*shlex.split(page.text("uv"))[1:], "--no-deps", "--no-cache", "--python", str(user.python)]
    assert run_uv(command, print, tmp_path).code == 0
    assert "Build:" not in next(user.site.glob("saxpy-*/WHEEL")).read_text()
