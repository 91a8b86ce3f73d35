import pytest

from torchmatrix.inside.compiler.call.command import Command
from torchmatrix.inside.compiler.call.includes import may_need_torchs_standard


@pytest.mark.parametrize(
    ("header", "flags", "needs"),
    [
        ('#include <cuda_fp16.h>\n#include "own.h"\n', [], False),
        ("#if 0\n  #  include <ATen/ATen.h>\n#endif\n", [], True),
        ("#include <c10/only_in_condas_folder.h>\n", [], True),
        ("#include <thrust/sort.h>\n", [], True),
        ("#include COMPUTED\n", [], True),
        ("", ["-include", "other.h"], True),
    ],
)
def test_a_file_needs_torchs_standard_if_any_include_could_lead_there(tmp_path, header, flags, needs):
    (tmp_path / "torch/include/ATen").mkdir(parents=True)
    (tmp_path / "torch/include/ATen/ATen.h").touch()
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/own.h").write_text(header)
    (tmp_path / "k.cu").write_text('#include "own.h"\n')
    arguments = [f"-I{tmp_path}/torch/include", "-isystem", f"{tmp_path}/inc", *flags, "-c", f"{tmp_path}/k.cu"]
    assert may_need_torchs_standard(Command("nvcc", arguments)) is needs
