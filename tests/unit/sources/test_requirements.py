import pytest

from torchmatrix.errors import BadInput
from torchmatrix.sources.requirements import read_requirements

TEXT = """\
# Needed.
--extra-index-url https://example.org/whl
einops >= 0.3.*  # old
six==1.16 \\
    --hash=sha256:00
-e ./ops
submodules/knn
knn[gpu] @ git+https://example.org/a/b@v1#subdirectory=c ; sys_platform == "linux"
-r more.txt
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_lines_are_read_however_the_file_was_saved(tmp_path, encoding, newline):
    (tmp_path / "r.txt").write_text(TEXT, encoding=encoding, newline=newline)
    (tmp_path / "more.txt").write_text("tqdm")
    warnings = []
    lines = read_requirements(tmp_path / "r.txt", warnings.append)
    assert [(str(line.wanted), line.name, line.editable, bool(line.marker)) for line in lines] == [
        ("einops>=0.3", "", False, False),
        ("six==1.16", "", False, False),
        ("./ops", "", True, False),
        ("submodules/knn", "", False, False),
        ("git+https://example.org/a/b@v1#subdirectory=c", "knn[gpu]", False, True),
        ("tqdm", "", False, False),
    ]
    index, hashes = warnings
    assert "r.txt:2: --extra-index-url" in index and "PIP_INDEX_URL" in index and "r.txt:4: hashes" in hashes


@pytest.mark.parametrize("first", ["--require-hashes", "tqdm==4 --hash=sha256:00", "tqdm==4 --hash sha256:00"])
def test_one_warning_says_that_hashes_are_not_checked(tmp_path, first):
    (tmp_path / "r.txt").write_text(f"{first}\n-r more.txt\n")
    (tmp_path / "more.txt").write_text("six==1.16 \\\n  --hash=sha256:01 \\\n  --hash=sha256:02\n")
    warnings = []
    assert str(read_requirements(tmp_path / "r.txt", warnings.append)[-1].wanted) == "six==1.16"
    assert len(warnings) == 1 and "r.txt:1: hashes are not checked" in warnings[0]


def test_no_option_of_a_line_is_dropped_in_silence(tmp_path):
    (tmp_path / "r.txt").write_text('-e ./ops --config-settings a=1 --global-option="--cuda" --config-settings b=2')
    warnings = []
    assert [line.wanted for line in read_requirements(tmp_path / "r.txt", warnings.append)] == ["./ops"]
    assert [text.partition("r.txt:1: ")[2] for text in warnings] == [
        "--config-settings is passed over",
        "--global-option is passed over",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("six\npip install torch", r"r\.txt:2: .*not a requirement"),
        ("-r r.txt", "itself"),
        ("-r no.txt", "cannot read"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, text, cause):
    (tmp_path / "r.txt").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_requirements(tmp_path / "r.txt", print)
