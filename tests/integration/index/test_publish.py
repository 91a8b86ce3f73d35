"""What `publish` promises, in a folder and on a real S3 server alike."""

import hashlib
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote, urljoin
from urllib.request import urlopen
from uuid import uuid4

import pytest

from support.dists import add_wheel, snapshot
from support.s3_server import SECRET, s3_server
from support.tool import torchmatrix
from torchmatrix.blobs.choice import open_store
from torchmatrix.errors import BadInput
from torchmatrix.index.offers import check_tag, wheels_in
from torchmatrix.index.publish import Publisher

LISTING = "cu124/torch2.6.0/saxpy/index.html"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as (client, variables), pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        yield client


@pytest.fixture(params=["folder", "s3"])
def target(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3")
    return str(tmp_path / "site") if request.param == "folder" else f"s3://wheels/{uuid4().hex}/whl"


def publish(dist, store):
    return [each.status for each in Publisher(store).publish(list(wheels_in(dist, []).values()), print)]


def listed(store):
    """The versions that the manifest has, after a check that each page's links lead to the bytes that they name."""
    wheels = json.loads(store.read("manifest.json").data)["wheels"]
    links = re.findall(
        r'href="(.+?)#sha256=(\w+)".*?data-core-metadata="sha256=(\w+)"', store.read(LISTING).data.decode()
    )
    for href, *hashes in links:
        for suffix, sha256 in zip(("", ".metadata"), hashes, strict=True):
            assert hashlib.sha256(store.read(unquote(urljoin(LISTING, href + suffix))).data).hexdigest() == sha256
    assert {wheel["sha256"] for wheel in wheels} <= {link[1] for link in links}
    return [wheel["package_version"].partition("+")[0] for wheel in wheels]


class Watched:
    """A store that calls `before` ahead of each write."""

    def __init__(self, store, before):
        self.listing, self.read, self.size = store.listing, store.read, store.size
        self.add = lambda key, *more: before(key) or store.add(key, *more)
        self.swap = lambda key, *more: before(key) or store.swap(key, *more)


def test_it_only_adds(built_once, target, tmp_path):
    store, dist = open_store(target), tmp_path / "dist"
    for version in ("1.0", "1.10", "1.9"):
        add_wheel(dist, built_once, version)
        assert publish(dist, store) == ["published"]
    assert listed(store) == ["1.0", "1.9", "1.10"]

    writes = []
    assert publish(dist, Watched(store, writes.append)) == ["unchanged"]
    add_wheel(dist, built_once, "1.9", files={"saxpy/new.py": ""})
    refused = torchmatrix("publish", "--to", target, "--json", cwd=tmp_path, code=1).json["results"][0]
    assert refused["status"] == "refused" and "`build.number`" in refused["error"]["fix"]
    assert publish(dist, Watched(store, writes.append)) == ["refused"] and writes == []

    add_wheel(dist, built_once, "1.9", number=1, files={"saxpy/new.py": ""})
    assert publish(dist, store) == ["published"]
    assert listed(store) == ["1.0", "1.9", "1.9", "1.10"]


def test_a_publish_cut_off_at_any_write_leaves_a_working_index_and_can_be_run_again(built_once, target, tmp_path):
    store = open_store(target)
    add_wheel(tmp_path, built_once, "0")
    publish(tmp_path, store)
    for cut in range(1, 7):
        writes = []

        def cut_off(key, writes=writes, cut=cut):
            writes.append(key)
            if len(writes) == cut:
                raise KeyboardInterrupt

        add_wheel(tmp_path, built_once, str(cut))
        with pytest.raises(KeyboardInterrupt):
            publish(tmp_path, Watched(store, cut_off))
        assert listed(store)[:cut] == list(map(str, range(cut)))
        assert publish(tmp_path, store) in (["published"], ["unchanged"])
        assert listed(store) == list(map(str, range(cut + 1)))
    assert [key.rpartition(".")[2] for key in writes] == ["whl", "metadata", "json", "html", "json", "html"]


@pytest.mark.parametrize("page", [LISTING, "manifest.json"])
def test_a_publisher_that_is_overtaken_never_writes_its_stale_page(built_once, target, tmp_path, page):
    store, seen = open_store(target), []
    for version in "012":
        add_wheel(tmp_path / version, built_once, version)
    publish(tmp_path / "0", store)

    def overtake(key):
        if key == page and not seen:
            publish(tmp_path / "2", store)
        if key == page or seen:
            seen.append(listed(store))

    publish(tmp_path / "1", Watched(store, overtake))
    assert seen and all(versions == ["0", "1", "2"] for versions in [*seen, listed(store)])


def test_publishers_at_once_lose_nothing_and_one_name_goes_to_one_of_them(built_once, target, tmp_path):
    for number in range(4):
        add_wheel(tmp_path / str(number), built_once, str(number))
        add_wheel(tmp_path / str(number), built_once, "9", python="3.12", files={"saxpy/who.py": str(number)})
    stores = [open_store(target) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(publish, (tmp_path / str(number) for number in range(4)), stores))
    assert sorted(statuses) == [["published", "published"]] + [["published", "refused"]] * 3
    assert listed(stores[0]) == ["0", "1", "2", "3", "9"]


def test_s3_serves_the_pages_as_html_and_the_wheel_at_its_link(built_once, s3):
    torchmatrix("publish", "--to", "s3://wheels/served/", cwd=built_once)
    base = f"{s3.meta.endpoint_url}/wheels/served/"
    with urlopen(base + LISTING) as listing:
        assert listing.headers.get_content_type() == "text/html"
        href, sha256 = re.search(r'href="(.+?)#sha256=(\w+)', listing.read().decode()).groups()
    with urlopen(urljoin(base + LISTING, href)) as wheel:
        assert hashlib.sha256(wheel.read()).hexdigest() == sha256


def test_s3_errors_name_the_cause_and_no_secret(built_once, s3):
    wrong = {"AWS_SECRET_ACCESS_KEY": SECRET + "x"}
    ran = torchmatrix("publish", "--to", "s3://wheels/x", cwd=built_once, env=wrong, code=3)
    assert "SignatureDoesNotMatch" in ran.err and SECRET not in ran.err
    assert "NoSuchBucket" in torchmatrix("publish", "--to", "s3://absent/x", cwd=built_once, code=3).err


def test_without_boto3_the_error_names_the_extra(built_once, tmp_path):
    (tmp_path / "boto3.py").write_text("raise ModuleNotFoundError(name='boto3')")
    ran = torchmatrix("publish", "--to", "s3://wheels", cwd=built_once, env={"PYTHONPATH": tmp_path}, code=3)
    assert "pip install boto3" in ran.err


def test_the_manifest_has_what_the_wheel_really_holds_and_needs(built_once, tmp_path):
    torchmatrix("publish", "--to", tmp_path, cwd=built_once)
    (wheel,) = json.loads((tmp_path / "manifest.json").read_text())["wheels"]
    assert (wheel["sass"], wheel["ptx"], wheel["cxx11_abi"]) == (["sm_61", "sm_86"], ["sm_86"], False)
    assert (wheel["glibc"], wheel["driver"], wheel["driver_for_ptx"]) == ("2.17", "525.60.13", "550.54.14")
    assert set(wheel["evidence"]) == {"sm_61", "sm_86"} and wheel["runs"][0]["status"] == "passed"
    assert json.loads((tmp_path / "records" / f"{wheel['wheel']}.json").read_text()) == wheel

    pages = {name: (tmp_path / name).read_bytes() for name in ("manifest.json", "index.html", LISTING)}
    for name in pages:
        (tmp_path / name).unlink()
    torchmatrix("publish", "--to", tmp_path, cwd=built_once)
    assert pages == {name: (tmp_path / name).read_bytes() for name in pages}


def test_what_failed_is_refused_and_the_rest_goes_up(built_once, tmp_path):
    dist = tmp_path / "dist"
    add_wheel(dist, built_once, "1", python="3.8")
    add_wheel(dist, built_once, "2", python="3.9", tests="failed")
    add_wheel(dist, built_once, "3", python="3.10", tests=None)
    add_wheel(dist, built_once, "4", python="3.11", tag="py3-none")
    add_wheel(dist, built_once, "5", python="3.12").write_bytes(b"cut short")
    add_wheel(dist, built_once, "6", python="3.13", tests="skipped")

    def results(*flags, code):
        ran = torchmatrix("publish", "--json", "--to", "site", *flags, cwd=tmp_path, code=code)
        return {each["wheel"][6]: (each["error"] or {}).get("cause") or each["status"] for each in ran.json["results"]}

    assert results("--dry-run", "*py38", code=0) == {"1": "published"}
    assert results("--only-passed", "*py39", code=1) == {"2": "skipped"} and not (tmp_path / "site").exists()
    found = results("--only-passed", "*py38", "*py39", "*py310", "*py313", code=0)
    assert found == {"1": "published", "2": "skipped", "3": "skipped", "6": "skipped"}
    found = results(code=1)
    assert "tests failed" in found["2"] and "fails its audit" in found["4"] and "not the file that" in found["5"]
    assert listed(open_store(str(tmp_path / "site"))) == ["1", "3", "6"]


@pytest.mark.parametrize("flags", [[], ["--only-passed"]])
def test_damaged_evidence_refuses_its_own_wheel_and_no_other(built_once, tmp_path, flags):
    add_wheel(tmp_path / "dist", built_once, "1")
    add_wheel(tmp_path / "dist", built_once, "2", python="3.12").with_name("evidence.json").write_text("{")
    ran = torchmatrix("publish", "--to", "site", "--json", *flags, cwd=tmp_path, code=1)
    assert [each["status"] for each in ran.json["results"]] == ["published", "refused"]
    assert "evidence.json: the file is damaged" in ran.err
    assert listed(open_store(str(tmp_path / "site"))) == ["1"]


def test_a_refusal_names_the_kind_of_run_that_would_lift_it(built_once, tmp_path):
    evidence = add_wheel(tmp_path / "dist", built_once).with_name("evidence.json")
    (passed,) = json.loads(evidence.read_text())
    gpu = {"name": "H100", "arch": "sm_90", "driver": None}
    failed = passed | {"status": "failed", "tested_sha256": "0" * 64, "gpu": gpu, "arch": "sm_61", "sanitized": True}
    evidence.write_text(json.dumps([failed, passed]))
    said = torchmatrix("publish", "--to", "site", cwd=tmp_path, code=1).err
    assert "as sm_61 under the sanitizer on the H100" in said
    assert "--all-archs --sanitize` again, on an sm_90 GPU" in said


def test_a_wheel_under_several_pythons_goes_up_once_with_all_its_evidence(built_once, tmp_path):
    def shards(name, **last):
        add_wheel(tmp_path / name, built_once, tag="cp39-abi3")
        add_wheel(tmp_path / name, built_once, tag="cp39-abi3", python="3.12", **last)
        return publish(tmp_path / name, open_store(str(tmp_path / "site")))

    assert shards("failed under one", tests="failed") == shards("differing", files={"saxpy/a.py": ""}) == ["refused"]
    assert shards("good") == ["published"]
    (wheel,) = json.loads((tmp_path / "site/manifest.json").read_text())["wheels"]
    assert wheel["pythons"] == ["3.11", "3.12"] and len(wheel["runs"]) == 2


def test_evidence_that_comes_after_publishing_is_added_beside_the_record(built_once, target, tmp_path):
    store, evidence = open_store(target), add_wheel(tmp_path, built_once).with_name("evidence.json")
    publish(tmp_path, store)
    record = store.read(*store.listing("records/"))
    (passed,) = json.loads(evidence.read_text())
    on_gpu = passed | {
        "gpu": {"name": "RTX A6000", "arch": "sm_86", "driver": None},
        "arch": "sm_86",
        "level": "native",
    }

    def notes(*runs, **how):
        evidence.write_text(json.dumps(runs))
        return [each.note for each in Publisher(store, **how).publish(list(wheels_in(tmp_path, []).values()), print)]

    assert notes(on_gpu, dry_run=True) == ["its evidence would gain 1 more test run"] and not store.listing("evidence/")
    assert notes(passed, on_gpu) == ["its evidence gained 1 more test run"]
    assert notes(on_gpu | {"time": "2099-01-01T00:00:00+00:00"}) == notes(passed) == [""]
    assert len(store.listing("evidence/")) == 1 and store.read(*store.listing("records/")) == record
    assert all(text in store.read("index.html").data for text in (b"passed on RTX A6000", b'"level native" title'))
    notes(on_gpu | {"status": "failed"}, warn=(warnings := []).append)
    assert "`torchmatrix yank saxpy==1.0+cu124.torch2.6.0`" in warnings[0]


def test_publishing_again_does_not_undo_a_yank(built_once, target, tmp_path):
    add_wheel(tmp_path / "dist", built_once)
    publish(tmp_path / "dist", store := open_store(target))
    torchmatrix("yank", "saxpy==1.0", "--to", target, "--reason", "wrong")
    add_wheel(tmp_path / "dist", built_once, python="3.12", tag="cp312-cp312")
    assert torchmatrix("publish", "--to", target, cwd=tmp_path).out.count("it is yanked: wrong") == 2
    assert store.read(LISTING).data.count(b'data-yanked="wrong"') == 2 and b".whl" not in store.read("index.html").data


def test_all_or_nothing_writes_nothing_if_a_wheel_is_left_out_or_failed_to_build(built_once, tmp_path):
    add_wheel(tmp_path / "dist", built_once, "1")
    second = add_wheel(tmp_path / "dist", built_once, "1", python="3.12", tag="cp312-cp312", tests=None)
    command = ["publish", "--to", "site", "--all-or-nothing"]
    assert "another wheel was left out" in torchmatrix(*command, "--only-passed", cwd=tmp_path, code=1).out
    second.with_name("build.failed.log").touch()
    assert "Nothing was published" in torchmatrix(*command, cwd=tmp_path, code=1).err
    assert not (tmp_path / "site").exists()
    second.with_name("build.failed.log").unlink()
    assert torchmatrix(*command, cwd=tmp_path).out.count("published") == 2


def test_the_tag_must_name_the_version_of_the_wheels(built_once, tmp_path):
    add_wheel(tmp_path / "dist", built_once, "1.2rc1")
    wheels = list(wheels_in(tmp_path / "dist", []).values())
    for tag in ("v1.2rc1", "1.2.0-rc.1", "3d-ops-v1.2rc1", "release/1.2rc1", "v1.2rc1+2"):
        check_tag(wheels, tag)
    with pytest.raises(BadInput, match="holds no version"):
        check_tag(wheels, "nightly")
    said = torchmatrix("publish", "--to", "site", "--tag", "v1.2", cwd=tmp_path, code=1).err
    assert "the tag is v1.2, but the wheels are saxpy 1.2rc1" in said and not (tmp_path / "site").exists()


def test_the_record_has_the_projects_summary_and_where_its_sources_are(built_once, tmp_path):
    urls = ["Project-URL: Source, javascript:alert(1)", "Project-URL: Home-Page, https://example.org/saxpy"]
    add_wheel(tmp_path / "dist", built_once, fields=["Summary: Scales\n  and adds", *urls])
    publish(tmp_path / "dist", store := open_store(str(tmp_path / "site")))
    (wheel,) = json.loads(store.read("manifest.json").data)["wheels"]
    assert (wheel["summary"], wheel["homepage"]) == ("Scales and adds", "https://example.org/saxpy")


def test_nothing_is_written_outside_the_index_or_over_another_site(built, tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside"
    torchmatrix("publish", "--to", site, cwd=built)
    outside.mkdir()
    record = next(site.glob("records/*"))
    other = record.with_name("other.whl.json")
    other.write_text(json.dumps(json.loads(record.read_text()) | {"torch": "2/../../../outside"}))
    assert "other.whl.json in the index" in torchmatrix("publish", "--to", site, cwd=built, code=2).err
    shutil.rmtree(site)
    site.mkdir()
    (site / "cu124").symlink_to(outside)
    assert "leads out" in torchmatrix("publish", "--to", site, cwd=built, code=2).err
    assert snapshot(outside) == {}

    (outside / "index.html").write_text("my home page")
    assert "another index.html" in torchmatrix("publish", "--to", outside, cwd=built, code=2).err
    assert list(snapshot(outside)) == ["index.html"]


@pytest.mark.parametrize("suffix", ["", ".metadata"])
@pytest.mark.parametrize("harm", ["lose", "truncate", "overwrite"])
def test_a_file_that_the_index_has_lost_or_damaged_is_restored(built_once, target, tmp_path, request, harm, suffix):
    store, wheel = open_store(target), add_wheel(tmp_path, built_once)
    publish(tmp_path, store)
    stored = store.read(key := LISTING.replace("index.html", wheel.name) + suffix)
    if harm != "lose":
        store.swap(key, stored.data[:50] if harm == "truncate" else stored.data[::-1], stored)
    elif target.startswith("s3:"):
        request.getfixturevalue("s3").delete_object(Bucket="wheels", Key=f"{target.split('/', 3)[3]}/{key}")
    else:
        os.remove(f"{target}/{key}")
    assert publish(tmp_path, store) == ["published"]
    assert listed(store) == ["1.0"] and store.size(key) == len(stored.data) and store.size(key[:-1]) is None


def test_damage_is_reported_where_it_cannot_be_mended(built_once, tmp_path):
    add_wheel(tmp_path / "dist", built_once, "1")
    torchmatrix("publish", "--to", "site", cwd=tmp_path)
    os.truncate(wheel := next(tmp_path.glob("site/**/*.whl")), 50)
    assert "missing or damaged" in torchmatrix("publish", "--to", "site", "--dry-run", cwd=tmp_path).out
    add_wheel(tmp_path / "dist", built_once, "2")
    assert f"{wheel.name} is damaged in the index" in torchmatrix("publish", "--to", "site", cwd=tmp_path).err


def test_lost_records_unlist_nothing_but_a_withdrawn_wheel_stays_away(built_once, tmp_path):
    store = open_store(str(site := tmp_path / "site"))
    for version in "123":
        add_wheel(tmp_path / "dist", built_once, version)
        publish(tmp_path / "dist", store)
    records = {file.name: file.read_bytes() for file in site.glob("records/saxpy-[13]*")}
    shutil.rmtree(site / "records")
    next(site.rglob("saxpy-2+*.whl")).unlink()
    assert publish(tmp_path / "dist", store) == ["unchanged"]
    assert listed(store) == ["1", "3"]
    assert {file.name: file.read_bytes() for file in site.glob("records/*")} == records

    shutil.rmtree(site / "records")
    (site / "manifest.json").unlink()
    before = snapshot(site)
    assert "lost both" in torchmatrix("publish", "--to", site, cwd=tmp_path, code=2).err
    assert snapshot(site) == before


def test_a_damaged_build_record_refuses_its_own_wheel_and_no_other(built_once, tmp_path):
    add_wheel(tmp_path / "dist", built_once, "1")
    add_wheel(tmp_path / "dist", built_once, "2", python="3.10")
    add_wheel(tmp_path / "dist", built_once, "2", python="3.12").with_name("build.json").write_text("{")
    ran = torchmatrix("publish", "--to", "site", "--json", cwd=tmp_path, code=2)
    assert [(len(each["ids"]), each["status"]) for each in ran.json["results"]] == [(2, "refused"), (1, "published")]
    assert "build.json: the file is damaged" in ran.err
    assert listed(open_store(str(tmp_path / "site"))) == ["1"]
    torchmatrix("publish", "--to", "site", "*py311", cwd=tmp_path)
