import subprocess

import pytest

from support.programs import installed
from support.services import image_registry


@pytest.fixture(scope="session", autouse=True)
def docker():
    """Runs the client and returns its output."""
    if subprocess.run([installed("docker"), "info"], capture_output=True).returncode:
        pytest.skip("no Docker daemon answers")

    def run(*arguments):
        done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with image_registry(tmp_path_factory.mktemp("registry")) as host:
        yield host
