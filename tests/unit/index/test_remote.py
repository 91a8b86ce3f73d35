"""Reading an index that may be damaged or hostile."""

import json

import pytest
from packaging.requirements import Requirement

from support.records import published
from support.serving import serving
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.files.atomic import write_whole
from torchmatrix.index.remote import RemoteIndex

WHEEL = published()


def index_of(folder, **changes):
    write_whole(folder / "manifest.json", json.dumps({"version": 1, "wheels": [WHEEL.model_dump() | changes]}).encode())
    return RemoteIndex.at(str(folder))


@pytest.mark.parametrize(
    "changes",
    [
        {"wheel": f"../../{WHEEL.wheel}"},
        {"wheel": f"/tmp/{WHEEL.wheel}"},
        {"wheel": "torch-9.0-py3-none-any.whl"},
        {"url": "file:///some/file"},
        {"url": "javascript:alert(1)"},
        {"url": "//elsewhere/x.whl"},
        {"package": "ext; reboot"},
        {"torch": "2.6.0\n"},
        {"cuda": "../12"},
        {"requires_python": "<script>"},
        {"source": {"project": "\x1b[2J", "subdirectory": "."}},
        {"evidence": {"\x1b[2J": "native"}},
        {"sha256": ""},
    ],
    ids=ascii,
)
def test_a_manifest_with_a_field_out_of_form_is_refused(tmp_path, changes):
    with pytest.raises(BadInput, match=r"manifest\.json: the file is damaged") as raised:
        index_of(tmp_path, **changes).wheels(Requirement("ext"))
    assert "\x1b" not in str(raised.value)


def test_fields_of_a_later_release_are_tolerated_and_a_later_format_is_named(tmp_path):
    assert index_of(tmp_path, later=1).wheels(Requirement("ext"))[0].wheel == WHEEL.wheel
    (tmp_path / "manifest.json").write_text('{"version": 2}')
    with pytest.raises(BadInput, match="Upgrade torchmatrix"):
        RemoteIndex.at(str(tmp_path)).wheels(Requirement("ext"))


@pytest.mark.parametrize("content", [b"x" * WHEEL.size, b"short", b"x" * (4 << 20)], ids=["other", "short", "long"])
def test_a_file_without_the_listed_hash_is_refused(tmp_path, content):
    write_whole(tmp_path / WHEEL.key, content)
    with pytest.raises(CheckFailed, match="does not have the hash"):
        index_of(tmp_path).fetch(WHEEL, tmp_path)
    assert (tmp_path / WHEEL.wheel).stat().st_size <= 1 << 20


@pytest.mark.parametrize("ending", ["", "/", "/index.html", "/manifest.json", "/?page=1#top"])
def test_any_address_of_the_front_page_will_do(tmp_path, ending):
    index_of(tmp_path / "whl")
    write_whole(tmp_path / "whl" / WHEEL.key, WHEEL.wheel.encode())
    with serving(tmp_path) as server:
        index = RemoteIndex.at(f"{server.url}/whl{ending}")
        assert index.fetch(*index.wheels(Requirement("EXT==1.0")), tmp_path).name == WHEEL.wheel


@pytest.mark.parametrize("page", ["cu124/torch2.6.0", "cu124/torch2.6.0/ext/index.html"])
def test_the_address_that_pip_takes_leads_to_the_top_of_the_index(tmp_path, page):
    with serving(tmp_path) as server, pytest.raises(BadInput) as raised:
        RemoteIndex.at(f"{server.url}/whl/{page}").wheels(Requirement("ext"))
    assert f"`--index {server.url}/whl/`" in raised.value.fix


@pytest.mark.parametrize("text", ["example.org/whl", "localhost:8000", "me:hunter2@example.org/whl"])
def test_an_address_without_its_scheme_is_not_taken_for_a_folder(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match="begin it with https://") as raised:
        RemoteIndex.at(text)
    assert "hunter2" not in str(raised.value)
    index_of(tmp_path / text)
    assert RemoteIndex.at(text).wheels(Requirement("ext"))


def test_errors_say_what_to_do_and_hide_the_login(tmp_path):
    index = index_of(tmp_path)
    with pytest.raises(BadInput, match="Did you mean ext"):
        index.wheels(Requirement("exd"))
    with pytest.raises(BadInput, match=r"It has 1\.0\."):
        index.wheels(Requirement("ext>1"))
    with pytest.raises(BadInput, match="there is no manifest"):
        RemoteIndex.at(str(tmp_path / "cu124")).wheels(Requirement("ext"))
    with serving(tmp_path, "another login") as server, pytest.raises(MachineLacks, match="HTTP 401") as raised:
        RemoteIndex.at(server.url.replace("://", "://me:hunter2@")).wheels(Requirement("ext"))
    assert "hunter2" not in str(raised.value)
    for address in ("s3://bucket", "http://", "http://me:hunter/2@127.0.0.1/"):
        with pytest.raises(BadInput, match="neither"):
            RemoteIndex.at(address)
