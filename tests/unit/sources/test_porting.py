import os

import pytest

from torchmatrix.sources.porting import with_absolute_include


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("include_dirs = ['src']", ["{}/src"]),
        ('include_dirs = [\n  "/opt",\n  "src",\n]', ["/opt", "{}/src"]),
        ("include_dirs = []; include_dirs.append('src')", ["{}/src"]),
        ("include_dirs = {'include_dirs': ['src']}['include_dirs']", ["{}/src"]),
        ("include_dirs = ['-O3', '-Isrc']", ["-O3", "-I{}/src"]),
        (
            "include_dirs = ['src' + '/x', 'src2']; packages = ['src']; include_dirs += packages",
            ["src/x", "src2", "src"],
        ),
    ],
)
def test_a_relative_include_folder_becomes_absolute_and_nothing_else_does(line, expected):
    exec(with_absolute_include("src", f'"""A script."""\nimport glob\n{line}\n'), names := {})
    assert names["include_dirs"] == [each.format(os.getcwd()) for each in expected]
