import io
import os
import stat
import tarfile
import zipfile

import pytest

from torchmatrix.errors import BadInput
from torchmatrix.files import archive
from torchmatrix.files.archive import unpack_sdist

FILE, LINK, HARD_LINK = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def make_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4755
            member.size, member.linkname = (len(text), "") if kind == FILE else (0, text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return path


def make_zip(path, members):
    with zipfile.ZipFile(path, "w") as zipped:
        for name, kind, text in members:
            member = zipfile.ZipInfo(name)
            member.external_attr = ((stat.S_IFLNK if kind == LINK else stat.S_IFREG) | 0o4755) << 16
            zipped.writestr(member, text)
    return path


@pytest.fixture
def target(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("as it was")
    (tmp_path / "inside").mkdir()
    yield tmp_path / "inside/tree"
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"secret": "as it was"}


@pytest.mark.parametrize("make", [make_tar, make_zip])
def test_files_and_inner_links_arrive_and_links_that_lead_outside_do_not(tmp_path, target, make):
    members = [("p-1/src/é a.cu", FILE, "x"), ("p-1/inner", LINK, "src"), ("p-1/chain", LINK, "data/secret")]
    members += [("p-1/data", LINK, str(tmp_path / "outside")), ("p-1/up", LINK, "../../../outside/secret")]
    unpack_sdist(make(tmp_path / "sdist", members), target)
    assert sorted(os.listdir(target)) == ["inner", "src"]
    assert (target / "inner/é a.cu").read_text() == "x"
    assert stat.S_IMODE((target / "src/é a.cu").stat().st_mode) == 0o755


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("make", [make_tar, make_zip])
@pytest.mark.parametrize(
    "members",
    [
        [("../../outside/secret", FILE, "changed")],
        [("{outside}/new", FILE, "changed")],
        [("link", LINK, "{outside}"), ("link/secret", FILE, "changed")],
        [("link", LINK, "{outside}/secret"), ("link", FILE, "changed")],
        [("link", LINK, "{outside}"), ("link/new", LINK, "secret")],
        [("a", FILE, ""), ("a/b", FILE, "")],
        [("a" * 300, FILE, "")],
    ],
)
def test_a_hostile_archive_is_refused(tmp_path, target, make, members):
    outside = tmp_path / "outside"
    members = [(name.format(outside=outside), kind, text.format(outside=outside)) for name, kind, text in members]
    with pytest.raises(BadInput, match="cannot unpack it"):
        unpack_sdist(make(tmp_path / "sdist", members), target)


@pytest.mark.parametrize("member", [("a", HARD_LINK, "../../outside/secret"), ("a", tarfile.FIFOTYPE, "")])
def test_a_hard_link_to_elsewhere_and_a_pipe_are_refused(tmp_path, target, member):
    with pytest.raises(BadInput, match="cannot unpack it: 'a' is a"):
        unpack_sdist(make_tar(tmp_path / "sdist", [member]), target)


def test_a_hard_link_is_a_copy_and_counts_towards_the_size(tmp_path, target, monkeypatch):
    sdist = make_tar(tmp_path / "sdist", [("a", FILE, "123456"), ("b", HARD_LINK, "a")])
    unpack_sdist(sdist, target)
    assert (target / "b").read_text() == "123456"
    monkeypatch.setattr(archive, "MAX_BYTES", 10)
    with pytest.raises(BadInput, match="holds more than"):
        unpack_sdist(sdist, target.with_name("second"))


@pytest.mark.parametrize("make", [make_tar, make_zip])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6])
def test_a_cut_archive_is_bad_input(tmp_path, target, make, kept):
    sdist = make(tmp_path / "sdist", [("p/a", FILE, " ".join(map(str, range(20_000))))])
    os.truncate(sdist, int(sdist.stat().st_size * kept))
    with pytest.raises(BadInput, match="cannot unpack it"):
        unpack_sdist(sdist, target)
