import hashlib
import shutil
from pathlib import Path

import pytest

from support.repositories import commit, git, write_files
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.matrix.project import read_project
from torchmatrix.sources.git import git_program
from torchmatrix.sources.patches import patch_edits
from torchmatrix.sources.source import open_source
from torchmatrix.sources.stage import edited

SOURCES = {"setup.py": "", ".gitignore": "*.log\n!keep.log\n/data/\n\\\n", "keep.log": "", "src/kérnel a.cu": "one\n"}
LEFTOVERS = [
    "train.log",
    "data/weights.pt",
    "build/temp.linux-x86_64-3.7/kernel.o",
    "ops.egg-info/PKG-INFO",
    "src/_C.cpython-37m-x86_64-linux-gnu.so",
    "src/__pycache__/a.pyc",
    "env/pyvenv.cfg",
    "dist/ops-1.0.whl",
    "site/manifest.json",
    "site/records/ops-1.0.whl.json",
]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    # Where git has to be installed first, that goes into the shared cache.
    monkeypatch.setenv("PATH", str(Path(git_program()).parent), prepend=":")
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "my prøject", SOURCES)


def opened(project, **keywords):
    return open_source(read_project(str(project)), Path(), **keywords)


def text_of(source, file="src/kérnel a.cu"):
    return (source.tree.root / file).read_text()


@pytest.mark.parametrize("state", ["checkout", "checkout, git not installed", "plain folder"])
def test_a_folder_leaves_out_ignored_files_and_stale_builds(folder, monkeypatch, state):
    if state != "plain folder":
        commit(folder)
    clean = opened(folder).tree.sha256
    write_files(folder, dict.fromkeys(LEFTOVERS, "stale"))
    if "not installed" in state:
        monkeypatch.setenv("PATH", "")
    assert (set(opened(folder).tree.files), opened(folder).tree.sha256) == (set(SOURCES), clean)


def test_new_files_count_and_so_do_those_tracked_in_spite_of_an_ignore_rule(folder):
    commit(folder)
    write_files(folder, {"new.cu": "", "tracked.log": "", "tools/build/generate.py": ""})
    git(folder, "add", "--force", "tracked.log")
    (folder / "keep.log").unlink()
    assert set(opened(folder).tree.files) ^ set(SOURCES) == {
        *("new.cu", "tracked.log", "tools/build/generate.py", "keep.log")
    }


@pytest.mark.parametrize("form", ["gztar", "bztar", "xztar", "zip"])
def test_an_sdist_holds_the_same_tree_as_its_folder(folder, tmp_path, form):
    sdist = shutil.make_archive(tmp_path / "ops-1.0", form, folder.parent, folder.name)
    assert opened(sdist).tree.sha256 == opened(folder).tree.sha256


def test_an_sdist_from_an_index_is_checked_against_its_hash_and_its_pin(folder, tmp_path, monkeypatch):
    page = tmp_path / "simple/my-ops/index.html"
    sdist = Path(shutil.make_archive(page.with_name("My_Ops-1.0"), "gztar", folder.parent, folder.name))
    digest = hashlib.sha256(sdist.read_bytes()).hexdigest()
    monkeypatch.setattr("torchmatrix.host.network.pypi_mirror", (tmp_path / "simple").as_uri)
    page.write_text(f'<a href="{sdist.name}#sha256={"0" * 64}">')
    with pytest.raises(CheckFailed, match="does not have the hash"):
        opened("pypi:My.Ops==1.0")
    page.write_text(f'<a href="my_ops-2.0-py3-none-any.whl"><a href="{sdist.name}#sha256={digest}">')
    assert (opened("pypi:My.Ops==1.0").revision, text_of(opened("pypi:my-ops==1.0.0"))) == (digest, "one\n")
    with pytest.raises(CheckFailed, match="not the pinned"):
        opened("pypi:my-ops==1.0", pinned="1" * 64)
    with pytest.raises(BadInput, match=r"(?s)no sdist of my-ops 2\.0.*nearest that has one is 1\.0"):
        opened("pypi:my-ops==2.0")


def test_a_branch_a_tag_and_a_commit_each_name_a_revision(folder):
    first = commit(folder)
    git(folder, "tag", "--annotate", "--message", "One", "v1")
    git(folder, "branch", "fix/old")
    second = commit(folder, {"src/kérnel a.cu": "two\n"})
    url = f"git+{folder.as_uri()}"
    for ref in ("v1", "fix/old", first, first[:8]):
        assert (opened(f"{url}@{ref}").revision, text_of(opened(f"{url}@{ref}"))) == (first, "one\n")
    assert (opened(url).described, text_of(opened(url))) == (f"v1-1-g{second}", "two\n")
    assert opened(f"{url}@main", pinned=first).revision == first
    for ref in ("v2", "abcdef12", "a" * 40):
        with pytest.raises(BadInput, match="there is no such"):
            opened(f"{url}@{ref}")
    with pytest.raises(MachineLacks, match="cannot fetch"):
        opened(f"{url}-absent@main")


def test_submodules_come_at_their_recorded_commits_and_an_empty_one_is_noticed(folder, tmp_path):
    glm, inner = tmp_path / "glm", tmp_path / "inner"
    commit(inner, {"deep.h": "deep"})
    for outer, url in ((glm, "../inner"), (folder, "../glm")):
        commit(outer, {"version.h": "old"})
        git(outer, "submodule", "add", url, "third party")
        commit(outer)
    commit(glm, {"version.h": "new"})
    source = opened(f"git+{folder.as_uri()}@main")
    assert (text_of(source, "third party/version.h"), source.empty_submodules) == ("old", [])
    assert "third party/third party/deep.h" in source.tree.files
    assert not [file for file in source.tree.files if ".git" in file.split("/")]
    kept = [path for path in source.tree.root.rglob("*") if path.is_file()]
    assert not [path for path in kept if folder.as_uri().encode() in path.read_bytes()]
    assert "third party/version.h" in opened(folder).tree.files
    git(tmp_path, "clone", folder, "shallow")
    assert opened(tmp_path / "shallow").empty_submodules == ["third party"]


def test_a_fetched_repository_cannot_link_to_a_file_of_this_machine(folder, tmp_path):
    (tmp_path / "secret").write_text("mine")
    (folder / "stolen").symlink_to(tmp_path / "secret")
    commit(folder)
    assert "stolen" not in opened(f"git+{folder.as_uri()}").tree.files


def test_the_repository_of_a_hook_that_runs_the_tool_is_left_alone(folder, tmp_path, monkeypatch):
    commit(folder)
    commit(tmp_path / "hooked", {"own": ""})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "hooked/.git"))
    assert set(opened(f"git+{folder.as_uri()}").tree.files) == set(SOURCES)
    assert git(tmp_path / "hooked", "remote") == ""


def change(old, new, prefixes=("a/", "b/")):
    return f"--- {prefixes[0]}src/kérnel a.cu\t\n+++ {prefixes[1]}src/kérnel a.cu\t\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def test_patches_apply_in_order_to_a_copy(folder, tmp_path):
    commit(tmp_path / "cache", {"around": "The cache may lie in a repository."})
    texts = [
        change("one", "two"),
        change("two", "three", ("", "")),
        "--- /dev/null\n+++ src/new.h\n@@ -0,0 +1 @@\n+n\n",
    ]
    names = {f"{index}.patch": text for index, text in enumerate(texts)}
    source = edited(opened(folder), patch_edits([write_files(tmp_path, names) / name for name in names]))
    assert (text_of(source), text_of(source, "src/new.h"), text_of(opened(folder))) == ("three\n", "n\n", "one\n")
    assert [(change.name, change.files) for change in source.changes] == [
        ("0.patch", ("src/kérnel a.cu",)),
        ("1.patch", ("src/kérnel a.cu",)),
        ("2.patch", ("src/new.h",)),
    ]


@pytest.mark.parametrize("text", [change("two", "three"), "", "--- /dev/null\n+++ b/../../out\n@@ -0,0 +1 @@\n+x\n"])
def test_a_patch_that_does_not_fit_or_leaves_the_project_is_named(folder, tmp_path, text):
    with pytest.raises(BadInput, match=r"bad\.patch: the patch does not apply"):
        edited(opened(folder), patch_edits([write_files(tmp_path, {"bad.patch": text}) / "bad.patch"]))
    assert not list(tmp_path.rglob("out"))
