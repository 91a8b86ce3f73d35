import pytest

from support.repositories import commit, git
from torchmatrix.inside.building.git import answer

QUESTIONS = [
    "rev-parse HEAD",
    "rev-parse --short HEAD",
    "rev-parse --short=10 HEAD",
    "rev-parse --abbrev-ref HEAD",
    "rev-parse --show-toplevel",
    "describe --tags --always",
    "describe --tags --always --long --dirty",
    "describe --tags --always --abbrev=9",
    "log -1 --format=%H",
    "log -n 1 --pretty=format:%h",
    "submodule update --init --recursive",
]


@pytest.mark.parametrize("since_tag", [None, 0, 2])
def test_the_stand_in_answers_as_git_does(tmp_path, since_tag):
    commit(tmp_path)
    if since_tag is not None:
        git(tmp_path, "tag", "release-1.2-rc1")
        for _ in range(since_tag):
            commit(tmp_path)
    git(tmp_path, "checkout", "--detach")
    history = git(tmp_path, "describe", "--tags", "--long", "--always", "--abbrev=40")
    for words in map(str.split, QUESTIONS):
        assert answer(words, history, str(tmp_path)) == git(tmp_path, *words), words


@pytest.mark.parametrize("question", ["rev-list --count HEAD", "log -1 --format=%cd", "describe", "clone x", ""])
def test_it_invents_nothing(question):
    assert answer(question.split(), "a" * 40, "/top") is None
