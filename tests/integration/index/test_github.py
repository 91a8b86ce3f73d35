"""Wheel files in a release, against a fake of GitHub's API."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from support.dists import add_wheel
from support.fake_github import TOKEN, fake_github
from support.projects import environment_python, wheel_of
from support.serving import serving
from support.tool import torchmatrix
from support.user_pythons import new_venv
from torchmatrix.errors import MachineLacks
from torchmatrix.index.github import Release
from torchmatrix.packages.pypi import run_uv

RELEASE = "github:me/ext@wheels"


@pytest.fixture
def github(monkeypatch):
    with fake_github() as fake:
        monkeypatch.setenv("GITHUB_API_URL", fake.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.setattr("torchmatrix.index.github.time.sleep", lambda seconds: None)
        yield fake


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "a-1+cu124.whl").write_bytes(b"wheel")
    return path


def test_the_index_links_to_the_release_and_an_installer_follows(built_once, github, tmp_path):
    torchmatrix("publish", "--to", tmp_path / "site", "--files-to", RELEASE, cwd=built_once)
    name = wheel_of(built_once).name
    assert [asset["name"] for asset in github.assets.values()] == [name, f"{name}.metadata"]
    assert not list(tmp_path.rglob("*.whl"))
    assert "%2B" in json.loads((tmp_path / "site/manifest.json").read_text())["wheels"][0]["url"]
    user = new_venv(tmp_path / "venv", environment_python())
    with serving(tmp_path / "site") as server:
        install = ["pip", "install", "--no-cache", "--no-deps", "--python", str(user.python), "saxpy"]
        assert run_uv([*install, "--index", f"{server.url}/cu124/torch2.6.0/"], print, tmp_path).code == 0
    assert (user.site / "saxpy-1.0+cu124.torch2.6.0.dist-info").is_dir()


def test_an_immutable_release_gets_every_file_while_it_is_a_draft(built_once, github, tmp_path):
    github.is_immutable = True

    def publish(tag, code=0):
        return torchmatrix("publish", "--to", "site", "--files-to", f"github:me/ext@{tag}", cwd=tmp_path, code=code)

    add_wheel(tmp_path / "dist", built_once)
    add_wheel(tmp_path / "dist", built_once, python="3.12", tag="cp312-cp312")
    publish("v1.0")
    assert [(each["draft"], each["make_latest"]) for each in github.releases.values()] == [(False, "false")]
    add_wheel(tmp_path / "dist", built_once, python="3.13", tag="cp39-abi3")
    assert "such as v1.0+2" in publish("v1.0", code=3).err
    github.release("v1.0+2", draft=True, body="The maintainer's notes")
    assert [line.split()[1] for line in publish("v1.0+2").out.splitlines()] == ["unchanged", "unchanged", "published"]
    assert github.tags == ["v1.0", "v1.0+2"]
    for wheel in json.loads((tmp_path / "site/manifest.json").read_text())["wheels"]:
        with urlopen(wheel["url"]) as answer:
            assert len(answer.read()) == wheel["size"]


@pytest.mark.parametrize("faults", [[502], [429], ["lost"], [502, 429, 502, "lost"]], ids=str)
def test_an_upload_that_fails_is_tried_again(github, file, faults):
    github.faults = list(faults)
    assert Release(RELEASE).add(file).endswith("/a-1%2Bcu124.whl")
    assert list(github.assets.values()) == [{"name": file.name, "data": b"wheel", "state": "uploaded"}]


def test_it_gives_up_in_the_end(github, file):
    github.faults = [502] * 9
    with pytest.raises(MachineLacks, match="GitHub answered 502"):
        Release(RELEASE).add(file)


@pytest.mark.parametrize("has_digests", [True, False])
def test_an_asset_on_a_later_page_is_found_and_never_replaced(github, file, has_digests):
    github.has_digests = has_digests
    for number in range(230):
        github.store(file.name if number == 215 else f"other-{number}", b"wheel")
    assert Release(RELEASE).add(file)
    file.write_bytes(b"other")
    assert Release(RELEASE).add(file) is None
    assert [asset["data"] for asset in github.assets.values()] == [b"wheel"] * 230
    assert not github.storage_saw_token


def test_publishers_at_once_make_one_release_and_one_asset(github, file):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: Release(RELEASE).add(file), range(4))) - {None}) == 1
    assert (github.tags, len(github.assets)) == (["wheels"], 1)


def test_other_bytes_in_the_release_are_refused_even_for_a_new_index(built_once, github, tmp_path):
    github.store(add_wheel(tmp_path / "dist", built_once).name, b"other")
    assert "`build.number`" in torchmatrix("publish", "--to", "site", "--files-to", RELEASE, cwd=tmp_path, code=1).err
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("token", "release", "code", "said"),
    [
        ("a-wrong-token", RELEASE, 3, "401: Bad credentials"),
        ("a-wrong-token\nX: y", RELEASE, 2, "malformed"),
        ("", RELEASE, 2, "GITHUB_TOKEN"),
        (TOKEN, "github:me/absent@v1", 3, "Check OWNER/REPO"),
        (TOKEN, f"github:{TOKEN}@me/ext", 2, "github:OWNER/REPO@TAG"),
    ],
)
def test_errors_name_the_cause_and_never_the_token(built_once, github, tmp_path, token, release, code, said):
    variables = github.variables | {"GITHUB_TOKEN": token}
    ran = torchmatrix(
        "publish", "--to", tmp_path, "--files-to", release, "--json", cwd=built_once, env=variables, code=code
    )
    assert said in ran.err
    assert TOKEN not in ran.out + ran.err and "a-wrong-token" not in ran.out + ran.err


@pytest.mark.parametrize("limit", [2, pytest.param(60, marks=pytest.mark.long)])
def test_an_upload_may_take_longer_than_the_limit_on_silence(github, file, monkeypatch, limit):
    if limit != 60:
        monkeypatch.setattr("torchmatrix.host.download.PATIENCE", limit)
    github.seconds_per_mebibyte = limit / 48
    file.write_bytes(bytes(64 << 20))
    monkeypatch.setattr("torchmatrix.index.github._ATTEMPTS", 1)
    assert Release(RELEASE).add(file)
    assert [len(asset["data"]) for asset in github.assets.values()] == [64 << 20]


@pytest.mark.parametrize("is_lost", [True, False])
def test_an_asset_that_was_lost_or_damaged_is_restored(built_once, github, tmp_path, is_lost):
    def status(*flags, code=0):
        ran = torchmatrix("publish", "--to", tmp_path, "--json", *flags, cwd=built_once, code=code)
        return ran.json["results"][0]["status"]

    assert (status("--files-to", RELEASE), status("--files-to", RELEASE)) == ("published", "unchanged")
    github.assets[1]["data"] = b"cut short"
    if is_lost:
        del github.assets[1]
    assert (status(code=1), status("--files-to", RELEASE), status()) == ("refused", "published", "unchanged")
    assert wheel_of(built_once).read_bytes() in [asset["data"] for asset in github.assets.values()]
