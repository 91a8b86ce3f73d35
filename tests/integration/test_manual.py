"""The manual's commands run as they are written, and print what it shows."""

import os
import re
import shlex
import shutil

import pytest

from support.projects import PROJECTS, copy_project, environment_python
from support.serving import serving
from support.tool import REPOSITORY, torchmatrix
from support.user_pythons import new_venv

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def transcript(text):
    """Each command of the page's console blocks, with the lines shown under it."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    return [step.splitlines() for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_every_command_runs_and_prints_what_is_shown(page, beside_cache):
    text, folder = (REPOSITORY / page).read_text(), beside_cache
    steps = transcript(text)
    mentioned = re.findall(r"(?:^\$ |^|`|&& )(torchmatrix [a-z]+)(?= -|`|$| \S+$| \S+ -)", text, re.MULTILINE)
    assert mentioned == [" ".join(step[0].split()[:2]) for step in steps if step[0].startswith("torchmatrix ")] != []

    (copy_project(folder / "saxpy") / "matrix.yaml").unlink()
    shutil.copy(PROJECTS / "jit/run.py", folder / "train.py")
    shutil.copy(PROJECTS / "jit/kernel.cu", folder)
    (folder / "run.log").write_text(
        "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
    )
    user = new_venv(folder / "venv", environment_python()).link_packages(environment_python())
    active = {"VIRTUAL_ENV": user.root, "PATH": f"{user.root}/bin:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
    with serving(folder / "saxpy/site") as server:
        for command, *shown in steps:
            program, *arguments = shlex.split(command.replace("http://localhost:8000", server.url))
            if program == "cd":
                folder /= arguments[0]
                continue
            assert program == "torchmatrix"
            ran = torchmatrix(*arguments, cwd=folder, env=active)
            assert set(shown) <= set((ran.out + ran.err).splitlines()), ran


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
