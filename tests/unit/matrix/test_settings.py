import json

import jsonschema
import pytest
import yaml

from support.tool import REPOSITORY
from torchmatrix.matrix.settings import json_schema

ONE = 'combinations:\n  - {cuda: "12.4", torch: "2.6.0"}\n'


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (ONE + "arch: [sm_86]\n", 3, "Did you mean `archs`?"),
        (ONE.replace("combinations", "Combinations"), 1, "Did you mean `combinations`?"),
        (ONE.replace("torch:", "troch:"), 2, "Did you mean `torch`?"),
        (ONE + "build:\n  require: [x]\n", 4, "Did you mean `requires`?"),
        (ONE + "build:\n  mend:\n    arch: no\n", 5, "Did you mean `archs`?"),
        (ONE + "build:\nnetwork: true\n", 4, "belongs under `build`"),
        (ONE + "zzz: 1\n", 3, "The keys here are version, project"),
        ("combinations:\n  - {cuda:12.4, torch: 2.6.0}\n", 2, "Put a space after the colon"),
        ("combinations:\n  - {cuda: 12.4}\n", 2, "`torch` is missing"),
        ("combinations: []\n", 1, "combinations is empty"),
        ("combinations: [12.4]\n", 1, "a mapping"),
        (ONE + "archs:\n  - sm_75\n  - sm_8six\n", 5, "'sm_8six' is not a GPU arch"),
        (ONE.replace('"2.6.0"', "2.6.0+cu124"), 2, "Write '2.6.0'"),
        (ONE + "version: 2\nnew_key: 1\n", 3, "upgrade torchmatrix"),
        (ONE + "build: {network: maybe}\n", 3, "true or false"),
        (ONE + "build: {number: -1}\n", 3, "whole number"),
        (ONE + "build: {env: {A: '{archs.number}'}}\n", 3, "{archs.numbers}"),
        (ONE + "test: {command: [pytest, tests]}\n", 3, "expected one value, found a list"),
        (ONE + "project: pypi:torchsort\n", 3, "pypi:torchsort==0.1.10"),
        (ONE + "project: https://example.com/a/b\n", 3, "Write git+https://"),
        ("combinations:\n", 1, "a combination is missing"),
        ("combinations:\n  - cu124-torch2.6.0-py311\n", 2, '{cuda: "12.4", torch: "2.6.0"}'),
        ("combinations:\n  - cuda:12.4\n    torch:2.6.0\n", 2, "after the colon: `cuda: 12.4`"),
        ("combinations:\n  - cuda: 11.8, 12.4\n    torch: 2.6.0\n", 2, "[11.8, 12.4]"),
        (ONE.replace("}", ", archs: sm_75, sm_86}"), 2, "in brackets"),
        (ONE + "archs: native\n", 3, "leave them out"),
        (ONE + "build: {gcc: 11.4}\n", 3, "major version"),
        (ONE + "build:\n  env:\n    A: {archs.numbers}\n", 5, 'in quotes: "{archs.numbers}"'),
        (ONE + "build: {requires: [numpy>=1.2,<2]}\n", 3, "quoted if it holds a comma"),
        (ONE + "test: {requires: requirements.txt}\n", 3, "is a file"),
        (ONE + "test: pytest tests\n", 3, "{command: pytest tests"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_the_nearest_choice(refusal, content, line, message):
    found_line, found = refusal(content)
    assert message in found
    assert found_line == line


@pytest.mark.parametrize(
    "line",
    [
        "subdirectory: ../other",
        "subdirectory: /etc",
        "test: {sources: [a/../../b]}",
        'registry: "mirror.example\\nRUN touch /x"',
        "build: {apt: ['git; touch /x']}",
        "build: {apt: [--allow-unauthenticated]}",
        "build: {requires: ['--index-url=http://127.0.0.1']}",
        "build: {requires: ['a @ http://127.0.0.1/a.whl']}",
        "build: {requires: [\"a; python_version > '3\\nRUN touch /x'\"]}",
        "build: {env: {'A B': c}}",
        "project: git+--upload-pack=touch@main",
    ],
)
def test_text_that_could_become_a_path_an_option_or_an_instruction_is_refused(refusal, line):
    assert refusal(f"{ONE}{line}\n")[0] == 3


@pytest.mark.parametrize(
    ("variable", "warns"),
    [
        ("CUDA_HOME: /usr/local/cuda", True),
        ("TORCH_CUDA_ARCH_LIST: 8.6", True),
        ("CPATH: include:$CPATH", True),
        ("TORCH_CUDA_ARCH_LIST: '{archs.dotted}'", False),
        ("LDFLAGS: -Wl,-rpath,$ORIGIN", False),
    ],
)
def test_a_variable_copied_from_a_projects_instructions_warns(read, variable, warns):
    warnings = read(f"{ONE}build:\n  env:\n    {variable}\n").warnings
    assert ["matrix.yaml:5: " in warning for warning in warnings] == [True] * warns


def test_the_committed_schema_is_current():
    assert json.loads((REPOSITORY / "docs/matrix.schema.json").read_text()) == json_schema()


def test_the_schema_takes_what_the_tool_takes_and_refuses_a_mistyped_key():
    loose = "combinations: {cuda: 12.4, torch: [2.6.0]}\narchs: 86\nbuild: {env: {A: 1}, requires: cython}\n"
    for text in ((REPOSITORY / "matrix.yaml").read_text(), loose):
        jsonschema.validate(yaml.safe_load(text), json_schema())
    with pytest.raises(jsonschema.ValidationError, match="'arch' was unexpected"):
        jsonschema.validate(yaml.safe_load(ONE + "arch: 86"), json_schema())
