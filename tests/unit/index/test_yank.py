"""Yanks, which lie in files of their own beside the records."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.dists import snapshot
from support.indexes import index_of
from support.records import published
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.blobs.choice import open_store
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import write_whole
from torchmatrix.index.record import Manifest, Yank
from torchmatrix.index.stored import StoredIndex
from torchmatrix.index.yank import Pin, set_yank

OLD, NEW = "1.1+cu124.torch2.6.0", "1.1+cu130.torch2.11.0"


@pytest.fixture
def site(tmp_path):
    return index_of(tmp_path / "site", {}, {"release": "1.1"}, {"release": "1.1", "torch": "2.11.0", "cuda": "13.0"})


def yank(site, pin, reason):
    return [each.reason for each in set_yank(open_store(str(site)), Pin.parse(pin), reason, print)]


def on_front_page(site):
    return [version for version in (OLD, NEW) if f"ext-{version}-" in (site / "index.html").read_text()]


def test_a_version_or_one_build_of_it_leaves_the_front_page_and_comes_back(site):
    records = snapshot(site / "records")
    assert yank(site, f"ext=={NEW}", "slow") == ["slow"] and on_front_page(site) == [OLD]
    assert yank(site, "EXT == 1.1.0", "wrong\r\n on  sm_75") == ["wrong on sm_75"] * 2 and on_front_page(site) == []
    assert (site / "cu124/torch2.6.0/ext/index.html").read_text().count('data-yanked="wrong on sm_75"') == 1
    assert yank(site, "ext==1.1", None) == [None, "slow"] and on_front_page(site) == [OLD]
    assert snapshot(site / "records") == records


def test_it_outlasts_later_wheels_and_the_loss_of_its_file_and_saying_it_again_writes_nothing(site):
    yank(site, "ext==1.1", "wrong")
    shutil.rmtree(site / "yanks")
    index_of(site, {"release": "1.1", "torch": "2.5.1"})
    before = snapshot(site)
    assert on_front_page(site) == [] and len(list(site.glob("yanks/*"))) == 1
    assert yank(site, "ext==1.1", "wrong") == ["wrong"] * 3 and snapshot(site) == before


def test_yanks_at_once_all_count(site):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: yank(site, *each), [("ext==1.0", "a"), *(("ext==1.1", text) for text in "bcd")]))
    assert len(json.loads((site / "manifest.json").read_text())["yanks"]) == 4
    assert ".whl" not in (site / "index.html").read_text()


def test_an_index_of_the_first_release_gains_a_yank_and_its_manifest_keeps_every_field(tmp_path):
    stored = REPOSITORY / "tests/stored/1/manifest.json"
    shutil.copy(stored, tmp_path)
    for wheel in (wheels := json.loads(stored.read_text())["wheels"]):
        write_whole(tmp_path / f"records/{wheel['wheel']}.json", json.dumps(wheel).encode())
    ran = torchmatrix("yank", "saxpy==1.0", "--to", tmp_path, "--reason", "wrong", "--json")
    assert ran.json["results"] == [{"wheel": wheel["wheel"], "reason": "wrong", "yanked": True} for wheel in wheels]
    now = json.loads((tmp_path / "manifest.json").read_text())
    assert now["version"] == 1 and all(
        old.items() <= new.items() for old, new in zip(wheels, now["wheels"], strict=True)
    )
    # That release writes only over a page with this mark, and would drop the yank.
    assert '<meta name="generator" content="torchmatrix">' not in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize(
    ("pin", "reason", "said"),
    [
        *((pin, "x", "NAME==VERSION") for pin in ("ext", "ext>=1.0", "ext==1.*", "ext==1.0,==1.1", "ext 1.0", "")),
        ("exd==1.0", "x", "Did you mean ext"),
        ("ext==2", "x", "It has 1.0, 1.1."),
        ("ext==1.1+cu118", "x", f"It has {OLD}, {NEW}."),
        ("ext==1.0", " ", "reason is empty"),
        ("ext==1.0", "\x1b[2J", "control character"),
    ],
)
def test_bad_input_names_the_way_on_and_changes_nothing(site, pin, reason, said):
    before = snapshot(site)
    with pytest.raises(BadInput) as raised:
        yank(site, pin, reason)
    assert said in str(raised.value) and snapshot(site) == before


def test_a_folder_that_is_no_index_is_not_made_into_one(tmp_path):
    with pytest.raises(BadInput, match="there is no index there"):
        yank(tmp_path / "typo", "ext==1.0", "x")
    assert not (tmp_path / "typo").exists()


def test_the_record_of_a_withdrawn_wheel_is_not_taken_for_a_new_one_of_its_name(site):
    for file in site.rglob("ext-1.0+*"):
        file.unlink()
    StoredIndex(store := open_store(str(site)), print).add(published(tag="py3-none", sha256="1" * 64))
    assert StoredIndex(store, print).write_pages().wheels[0].sha256 == "1" * 64


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(["1.0", "1.1", OLD, NEW]), st.booleans())), st.randoms())
def test_a_wheel_is_yanked_if_the_last_word_on_its_version_or_its_label_says_so(words, random):
    yanks = [
        Yank(package="ext", package_version=version, number=number, yanked=is_yanked, reason="x")
        for number, (version, is_yanked) in enumerate(words, 1)
    ]
    manifest, last = Manifest(wheels=[], yanks=random.sample(yanks, len(yanks))), dict(words)
    assert bool(manifest.yank_of(published("1.1"))) == any(last.get(version) for version in ("1.1", OLD))
