"""An editable install of a wheel with no binaries, so that nothing is compiled."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.dists import snapshot
from support.repositories import write_files
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.matrix.project import LocalProject
from torchmatrix.matrix.settings import MendSettings
from torchmatrix.pipeline.installing.editable import Clone
from torchmatrix.sources.source import open_source
from torchmatrix.wheels.wheel import unpacked

OLD = "from torch._six import string_classes\n\n\ndef fail():\n    raise KeyError(string_classes)\n"


@pytest.mark.parametrize(
    ("folder", "script"),
    [
        ("ops", ""),
        ("src/ops", "package_dir={'': 'src'}"),
        ("python/torch_api", "package_dir={'ops': 'python/torch_api'}"),
    ],
)
def test_the_package_is_found_where_it_lies_and_mended_line_for_line(tmp_path, folder, script):
    modules = {"__init__.py": "", "old.py": OLD}
    files = {f"{folder}/{name}": text for name, text in modules.items()} | {"setup.py": script, "other/__init__.py": ""}
    clone = write_files(tmp_path / "clone", files)
    built = {f"ops/{name}": "# As it was mended." for name in modules} | {"ops/version.py": "V = 1"}
    file, user = tiny_wheel(tmp_path, "ops", "1", files=built), new_venv(tmp_path / "venv", sys.executable)
    source, before = open_source(LocalProject(str(clone)), Path()), snapshot(clone)
    with unpacked(file) as wheel:
        Clone(source, source.package("."), user.site).put_in_place(wheel, MendSettings().rules({}), file.parent, print)
    ran = user.add(file).run("import ops.old, ops.version; ops.old.fail()")
    assert f'"{clone / folder}/old.py", line 5' in ran.stderr and "KeyError: (<class 'str'>" in ran.stderr
    (clone / folder / "version.py").unlink()
    assert snapshot(clone) == before

    write_files(clone, {"run.py": OLD + "import sys; print(__name__, __file__, sys.path[0]); sys.exit(7)"})
    done = subprocess.run([user.python, "run.py"], cwd=clone, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, f"__main__ {clone / 'run.py'} {clone}\n")
