"""The difference between two trees, as a patch for `git apply` or `patch -p1`."""

from torchmatrix.errors import MachineLacks
from torchmatrix.files.archive import unpack
from torchmatrix.files.tree import Tree
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.sources.git import SETTINGS, git_program, git_variables


def diff(old: Tree, new: Tree) -> bytes:
    with scratch_folder() as scratch:
        for name, tree in (("a", old), ("b", new)):
            tree.pack(scratch / "tree.tar")
            unpack(scratch / "tree.tar", scratch / name)
        options = ["--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "--no-renames", "--binary"]
        # The user's own settings, such as for line ends, must not change the patch.
        variables = git_variables() | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        argv = [git_program(), *SETTINGS, "diff", *options, "--output=patch", "a", "b"]
        done = process.run(argv, cwd=scratch, env=variables)
        if done.code not in (0, 1):
            raise MachineLacks(f"git cannot compare the sources: {done.tail}", "Check that git works.")
        return (scratch / "patch").read_bytes()
