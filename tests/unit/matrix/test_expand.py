import pytest

from support.tool import REPOSITORY
from torchmatrix.compat import facts
from torchmatrix.errors import BadInput
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.matrix.selectors import Selection


def entries(*lines, top=""):
    return "combinations:\n" + "".join(f"  - {{{line}}}\n" for line in lines) + top


def test_the_shipped_matrix_keeps_these_archs():
    matrix = read_matrix(REPOSITORY / "matrix.yaml")
    assert [(each.cuda, each.torch, len(each.code.sass)) for each in matrix.combinations] == [
        ("10.2", "1.9.0", 4),
        ("11.3", "1.12.1", 6),
        ("11.7", "2.0.1", 6),
        ("11.8", "2.6.0", 8),
        ("12.1", "2.4.1", 8),
        ("12.4", "2.6.0", 8),
        ("12.6", "2.7.1", 8),
        ("12.6", "2.14.1", 8),
        ("12.8", "2.10.0", 6),
        ("13.0", "2.11.0", 5),
        ("13.0", "2.14.1", 5),
        ("13.2", "2.15.0", 5),
    ]
    assert all(each.code.ptx == each.code.sass[-1:] and each.image.serves for each in matrix.combinations)
    assert [each.id for each in matrix.select(Selection())] == ["cu124-torch2.6.0-py311"]


def test_lists_multiply_and_exclude_can_take_out_an_impossible_cell(read):
    matrix = read(entries("cuda: [11.8, 12.4], torch: [2.6.0, 2.7.1]", top="exclude: cu124-torch2.7*"))
    ids = ["cu118-torch2.6.0-py311", "cu118-torch2.7.1-py311", "cu124-torch2.6.0-py311"]
    assert [each.id for each in matrix.select(Selection())] == ids


def test_a_series_is_its_newest_patch_and_warns_until_the_lock_has_it(read):
    matrix = read(entries("cuda: 12.1, torch: 2.1"))
    assert matrix.combinations[0].torch == "2.1.2"
    assert "torchmatrix lock" in matrix.warnings[0]
    matrix.lock_path.write_text('{"version": 1, "torch": {"2.1": "2.1.1"}}')
    locked = read_matrix(matrix.path)
    matrix.lock_path.unlink()
    assert (locked.combinations[0].torch, locked.warnings) == ("2.1.1", ())


@pytest.mark.parametrize(
    ("entry", "top", "reference", "serves"),
    [
        ("cuda: 12.4, torch: 2.6.0", "", "docker.io/pytorch/pytorch:2.6.0-cuda12.4-cudnn9-devel", True),
        ("cuda: 12.4, torch: 2.6.0, python: 3.12", "", "docker.io/pytorch/pytorch:2.6.0-cuda12.4-cudnn9-devel", False),
        ("cuda: 10.2, torch: 1.12.1", "", "docker.io/pytorch/pytorch:1.9.0-cuda10.2-cudnn7-devel", False),
        ("cuda: 13.2, torch: 2.16.0", "", "docker.io/pytorch/pytorch:2.15.0-cuda13.2-cudnn9-devel", False),
        ("cuda: 11.1, torch: 1.9.1", "", "docker.io/pytorch/pytorch:1.9.0-cuda11.1-cudnn8-devel", False),
        (
            "cuda: 12.4, torch: 2.6.0",
            "registry: m.example/hub",
            "m.example/hub/pytorch/pytorch:2.6.0-cuda12.4-cudnn9-devel",
            True,
        ),
        (
            "cuda: 12.4, torch: 2.6.0, python: 3.10, image: Me/Own:V1",
            "registry: m.example",
            "docker.io/me/own:V1",
            True,
        ),
    ],
)
def test_the_base_image(read, entry, top, reference, serves):
    (combination,) = read(entries(entry, top=top)).combinations
    assert (combination.image.reference, combination.image.serves) == (reference, serves)


def test_a_release_newer_than_the_facts_is_usable_with_an_image_and_warns(read):
    matrix = read(entries("cuda: 14.0, torch: 3.0.0, image: example.com/torch:3", top="archs: [sm_90, sm_130]"))
    assert (matrix.combinations[0].id, len(matrix.combinations[0].code.sass)) == ("cu140-torch3.0.0-py312", 2)
    assert "is trusted" in matrix.warnings[0]


@pytest.mark.parametrize(
    ("entry", "top", "line", "message"),
    [
        ("cuda: 12.1, torch: 2.6.0", "", 3, "The nearest is CUDA 12.4 (it has 11.8, 12.4, 12.6)"),
        ("cuda: 12.4, torch: 2.6.1", "", 3, "The nearest is 2.6.0"),
        ("cuda: 13.2, torch: 3.0.0", "", 3, "`image: NAME`"),
        ("cuda: 12.4, torch: 2.6.0, python: 3.8", "", 3, "The nearest is 3.9"),
        ("cuda: 13.2, torch: 2.16.0, python: 3.10", "", 3, "Python 3.11 to 3.15"),
        (
            "cuda: 13.0, torch: 2.11.0, archs: [61, 90]",
            "",
            3,
            "nvcc 13.0 does not compile it The nearest that is possible is sm_75",
        ),
        ("cuda: 12.8, torch: 2.10.0, archs: 61", "", 3, "has no kernels for it The nearest that is possible is sm_70"),
        ("cuda: 10.2, torch: 1.9.0", "archs: 90", 3, "none of `archs` is left"),
        ("cuda: 11.5, torch: 1.11.0", "", 3, "no official image has CUDA 11.5 The nearest is CUDA 11.3"),
        ("cuda: 14.0, torch: 3.0.0, image: own", "", 3, "Name them in `archs`"),
        ("cuda: cu118, torch: 2.6, python: 3.11", "", 3, "cu118-torch2.6.0-py311 is repeated"),
        ("cuda: 12.4, torch: 2.6.0", "default: cu124-torch2.6", 4, "Did you mean 'cu124-torch2.6.0-py311'?"),
        ("cuda: 12.4, torch: 2.6.0", "exclude: cu130", 4, "matches no combination"),
        ("cuda: 12.4, torch: 2.6.0", "exclude: 'cu*'", 4, "every combination is excluded"),
        ("cuda: 12.4, torch: 2.6.0", "build: {gcc: 13}", 4, "The nearest is 11"),
    ],
)
def test_an_impossible_combination_is_refused_with_the_nearest_choice(refusal, entry, top, line, message):
    found_line, found = refusal(entries("cuda: 11.8, torch: 2.6.0", entry, top=top))
    assert message in found
    assert found_line == line


def test_every_known_build_plans_unless_no_image_has_its_cuda(read):
    refused = set()
    for torch, cuda in facts.builds():
        try:
            read(entries(f"cuda: {cuda}, torch: {torch}"))
        except BadInput:
            refused.add(cuda)
    assert refused == {"11.5"}
