import pytest

from support.tool import torchmatrix
from torchmatrix.diagnose.secrets import variables_without_secrets, without_secrets

SECRET = "s3cr3tS3cr3tS3cr3tS3cr3t"


@pytest.mark.parametrize(
    "line",
    [
        "error: cannot fetch https://me:{}@host/simple/",
        "GET /a.whl?X-Amz-Signature={}&b=1 failed",
        "Command 'HF_TOKEN={} pip install .' failed",
        "curl -H 'Authorization: Bearer {}'",
        "remote: Invalid username ghp_{}",
        "twine upload --password {} dist/*",
    ],
)
def test_a_credential_is_taken_out(line):
    assert SECRET not in without_secrets(line.format(SECRET))


@pytest.mark.parametrize("line", ["a.cu(3): error: expected a ';' before token: x", "error: 'token' was not declared"])
def test_a_compilers_words_stay(line):
    assert without_secrets(line) == line


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_explain_prints_no_credential(flags):
    log = f"ERROR: Could not install from https://me:hunter2@host/a.whl with {SECRET}\n"
    ran = torchmatrix("explain", "-", *flags, stdin=log, env={"DEPLOY_TOKEN": SECRET})
    assert "https://host/a.whl" in ran.out and "hunter2" not in ran.out and SECRET not in ran.out


def test_a_variable_is_hidden_by_its_name_and_a_credential_within_any_other_by_its_form():
    named = dict.fromkeys(["HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "DEPLOY_KEY", "db_pass", "MY_AUTH"], "two words")
    plain = {"MAX_JOBS": "4", "CUDA_PATH": "/opt/cuda", "KEYPOINTS": "1", "CUTLASS_PASSES": "2"}
    shown = variables_without_secrets(named | plain | {"INDEX": "https://me:hunter2@example.org/simple"})
    assert "hunter2" not in shown.pop("INDEX")
    assert shown == dict.fromkeys(named, "<secret>") | plain
