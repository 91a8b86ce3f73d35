"""What users stored with a release opens, whole, in every later one. The samples in tests/stored are never edited."""

import json

import pytest

from support.tool import REPOSITORY
from torchmatrix.files.versioned import read_record
from torchmatrix.index.record import LaterEvidence, Manifest, Published, Yank
from torchmatrix.matrix.lockfile import Lock
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.records.build import BuildRecord, read_built
from torchmatrix.records.evidence import levels, read_runs

FIRST = REPOSITORY / "tests/stored/1"


def holds(found, stored):
    """Later fields may be added, at any depth."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize(
    ("name", "kind"),
    [("matrix.lock", Lock), ("build.json", BuildRecord), ("manifest.json", Manifest), ("record.json", Published)],
)
def test_a_record_opens_whole(name, kind):
    assert holds(read_record(FIRST / name, kind, "").model_dump(mode="json"), json.loads((FIRST / name).read_text()))


@pytest.mark.parametrize(("name", "kind"), [("yank.json", Yank), ("later-evidence.json", LaterEvidence)])
def test_an_amendment_to_an_index_opens_whole(name, kind):
    file = FIRST.with_name("2") / name
    assert holds(read_record(file, kind, "").model_dump(mode="json"), json.loads(file.read_text()))


def test_evidence_opens_whole_and_proves_what_it_did():
    runs = read_runs(FIRST)
    assert holds([run.model_dump(mode="json") for run in runs], json.loads((FIRST / "evidence.json").read_text()))
    proved = levels(read_built(FIRST).record, runs)
    assert proved == {"sm_75": "ptx", "sm_80": "ptx", "sm_86": "ptx", "sm_89": "ptx", "sm_90": "native"}


def test_a_matrix_with_every_key_means_what_it_did():
    matrix = read_matrix(FIRST / "matrix.yaml")
    assert [(each.id, each.code.torch_arch_list, each.gcc, each.image.reference) for each in matrix.combinations] == [
        ("cu124-torch2.6.0-py311", "5.2;8.6+PTX", 12, "mirror.example/hub/pytorch/pytorch:2.6.0-cuda12.4-cudnn9-devel"),
        ("cu130-torch2.11.0-py312", "9.0+PTX", 12, "example.com/own:1"),
    ]
    assert (matrix.default, matrix.warnings) == ({"cu124-torch2.6.0-py311"}, ())
