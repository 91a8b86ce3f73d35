"""After each fault no finished wheel is lost, no partial one looks finished, and running again does what is left."""

import contextlib
import io
import os
import random
import re
import shutil
import signal
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from support.programs import installed
from support.projects import ID, append, copy_project, edit, wheel_of
from support.services import free_port, http_server, wait_until
from support.tool import COMMAND, torchmatrix

SIGNALS = pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["Ctrl-C", "kill -9"]
)


def start(project, *arguments, **variables):
    return subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=project,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def processes_with(text):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [file] if text.encode() in file.read_bytes() else []
    return found


def make_compile_hang(project, tmp_path):
    """The real compiler waits for ever to read a pipe. Returns what to look for among the processes."""
    os.mkfifo(pipe := tmp_path / "pipe.h")
    name = f"hangs_{os.urandom(4).hex()}.cpp"
    (project / name).write_text(f'#include "{pipe}"\n')
    edit(project / "setup.py", '"module.cpp"', f'"module.cpp", "{name}"')
    return name


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "build.failed.log"}


@SIGNALS
def test_a_stop_in_the_middle_of_a_compile(built, tmp_path, stop, code):
    folder, setup = wheel_of(built).parent, (built / "setup.py").read_text()
    before = contents(folder)
    name = make_compile_hang(built, tmp_path)
    with start(built, "build") as build:
        wait_until(lambda: processes_with(name))
        build.send_signal(stop)
        assert "Traceback" not in build.stdout.read()
    assert build.returncode == code
    wait_until(lambda: not processes_with(name), 20)
    assert contents(folder) == before
    (built / name).unlink()
    (built / "setup.py").write_text(setup)
    assert torchmatrix("build", "--json", cwd=built).json["results"][0]["status"] == "cached"


def test_what_was_compiled_before_ctrl_c_is_kept(project, tmp_path):
    append(project / "kernel.cu", f"int never_compiled_before_{os.urandom(8).hex()};\n")
    setup = (project / "setup.py").read_text()
    make_compile_hang(project, tmp_path)
    with start(project, "build", "--jobs", "3") as build:
        assert any("compiled kernel.cu" in line for line in build.stdout)
        build.send_signal(signal.SIGINT)
        build.stdout.read()
    (project / "setup.py").write_text(setup)
    assert "compiled kernel.cu (cached" in torchmatrix("build", cwd=project).err


def test_a_compile_that_hangs_meets_the_time_limit(project, tmp_path):
    name = make_compile_hang(project, tmp_path)
    assert "time limit of 0.15 minutes" in torchmatrix("build", "--timeout", "0.15", cwd=project, code=1).err
    wait_until(lambda: not processes_with(name), 20)


def test_two_builds_at_once_compile_once(tmp_path):
    project = copy_project(tmp_path / "two at \u00f6nce")
    with start(project, "build") as first, start(project, "build") as second:
        rows = [build.stdout.read().splitlines()[-1] for build in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0)
    assert sorted(row.split()[2] for row in rows) == ["built", "cached"]
    torchmatrix("audit", wheel_of(project))


@pytest.fixture
def mirror(project):
    """An index with one sdist. `faults` says what happens to the next downloads of it."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(project, "saxpy-1.0")
    faults, stalled, over = [], threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_page = self.path.endswith("/")
            body = b'<a href="saxpy-1.0.tar.gz">sdist</a>' if is_page else packed.getvalue()
            fault = faults.pop(0) if faults and not is_page else None
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault else body)
            if fault == "stall":
                stalled.set()
                over.wait()

    append(project / "matrix.yaml", "project: pypi:saxpy==1.0\n")
    with http_server(Handler) as url:
        yield {"PIP_INDEX_URL": url, "TORCHMATRIX_CACHE": str(project.parent / "cache")}, faults, stalled
        over.set()


@SIGNALS
def test_a_stop_in_the_middle_of_a_download(project, mirror, stop, code):
    variables, faults, stalled = mirror
    faults.append("stall")
    with start(project, "dockerfiles", **variables) as run:
        assert stalled.wait(120)
        run.send_signal(stop)
    assert run.returncode == code
    torchmatrix("dockerfiles", cwd=project, env=variables)
    assert list(Path(variables["TORCHMATRIX_CACHE"]).glob("sources/*/tree/kernel.cu"))


def test_a_dropped_connection_is_tried_again_and_then_reported(project, mirror):
    variables, faults, _ = mirror
    faults += ["drop"] * 4
    assert "cannot download pypi:saxpy==1.0" in torchmatrix("dockerfiles", cwd=project, env=variables, code=3).err
    torchmatrix("dockerfiles", cwd=project, env=variables)
    assert faults == []


def test_a_mirror_that_does_not_answer_is_reported_without_its_address(project, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    variables = {"TORCHMATRIX_CACHE": tmp_path / "cache", "TORCHMATRIX_CONDA_CHANNEL": f"http://me:hunter2@{address}/c"}
    said = torchmatrix("build", cwd=project, env=variables, code=3).err
    said += (project / "dist" / ID / "saxpy/build.failed.log").read_text()
    assert "TORCHMATRIX_CONDA_CHANNEL" in said
    assert "hunter2" not in said
    assert address not in said


def test_a_damaged_record_is_built_again(built):
    record = wheel_of(built).with_name("build.json")
    record.write_text(record.read_text()[:100])
    assert torchmatrix("build", "--json", cwd=built).json["results"][0]["status"] == "built"


def test_a_damaged_resolution_in_the_cache_is_made_again(tmp_path, monkeypatch):
    from torchmatrix.packages.pinning import remembered_pins
    from torchmatrix.packages.recipe import PypiRequest

    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path))
    request = PypiRequest(("six==1.16.0",), "3.11", "manylinux_2_28")
    pins = remembered_pins(request, {})
    next(tmp_path.glob("resolved/*/pins.json")).write_bytes(b"\0" * 50)
    assert remembered_pins(request, {}) == pins


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "small").mkdir()
    if subprocess.run(
        [installed("mount"), "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_too_little_disk_is_reported_before_the_download(project, small_disk):
    said = torchmatrix("build", cwd=project, env={"TORCHMATRIX_CACHE": small_disk}, code=3).err
    assert "needs about 8 GB" in said
    assert not list(small_disk.glob("environments/*"))


def test_a_full_disk_loses_no_finished_wheel(built, small_disk):
    subprocess.run(["cp", "-r", built / "dist", small_disk], check=True)
    folder = small_disk / "dist" / ID / "saxpy"
    before = contents(folder)
    subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
    append(built / "saxpy/__init__.py", "# changed\n")
    said = torchmatrix("build", "--out", small_disk / "dist", cwd=built, code=3).err
    assert re.search(rf"{re.escape(str(small_disk))}/dist/\S+: the disk is full", said)
    assert contents(folder) == before


def test_a_disk_with_room_for_the_wheel_but_not_its_record_loses_no_finished_wheel(built, small_disk):
    subprocess.run(["cp", "-r", built / "dist", small_disk], check=True)
    folder = small_disk / "dist" / ID / "saxpy"
    # The earlier wheel is also in use elsewhere, so replacing it frees nothing.
    for file in folder.iterdir():
        os.link(file, small_disk / file.name)
    before, room = contents(folder), wheel_of(built).stat().st_size + 8192
    subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
    os.truncate(small_disk / "filler", (small_disk / "filler").stat().st_size - room)
    append(built / "saxpy/__init__.py", "# changed\n")
    assert "the disk is full" in torchmatrix("build", "--out", small_disk / "dist", cwd=built, code=3).err
    assert contents(folder) == before


def leave_free(disk, kibibytes):
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - 1024 * kibibytes)


@pytest.mark.parametrize("fetched", ["sdist", "git", "conda"])
def test_a_cache_that_fills_in_a_download_is_named_and_the_network_is_not_blamed(
    project, tmp_path, small_disk, fetched
):
    (project / "large.bin").write_bytes(random.Random(0).randbytes(2 << 20))
    variables = {"TORCHMATRIX_CACHE": small_disk}
    if fetched == "sdist":
        sdist = Path(shutil.make_archive(tmp_path / "simple/saxpy/saxpy-1.0", "gztar", tmp_path, project.name))
        sdist.with_name("index.html").write_text(f'<a href="{sdist.name}">')
        variables |= {"UV_DEFAULT_INDEX": (tmp_path / "simple").as_uri()}
        append(project / "matrix.yaml", "project: pypi:saxpy==1.0\n")
    elif fetched == "git":
        script = "git init -qb main && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
        subprocess.run(script, shell=True, cwd=project, check=True)
        append(project / "matrix.yaml", f"project: git+{project.as_uri()}@main\n")
    leave_free(small_disk, 256)
    said = torchmatrix("lock", cwd=project, env=variables, code=3).err.rpartition("error: " + str(small_disk))
    assert said[1] and "the disk is full" in said[2] and "network" not in said[2], said


def test_a_full_disk_under_an_index_or_a_bundle_is_named(built_once, small_disk):
    leave_free(small_disk, 8)
    for command in (["publish", "--to", small_disk], ["test", "--bundle", small_disk / "tests.pyz"]):
        said = torchmatrix(*command, cwd=built_once, code=3).err
        assert re.search(rf"error: {re.escape(str(small_disk))}/\S+: the disk is full\n  Free some room there", said)


def test_a_dist_that_cannot_be_written_is_found_before_anything_is_compiled(project):
    (project / "dist").write_text("")
    said = torchmatrix("build", cwd=project, code=3).err
    assert "dist: cannot write there" in said and "compile" not in said
