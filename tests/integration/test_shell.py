import os
import pty
import subprocess

from support.projects import edit
from support.tool import COMMAND, torchmatrix


def test_a_command_runs_in_the_current_folder_with_the_toolchain_and_its_exit_code_is_passed_on(project):
    script = 'read line; echo "$line $KEPT $CPATH"; nvcc -c kernel.cu && ls "$CUDA_HOME"/include/cublas_v2.h && exit 7'
    variables = {"KEPT": "kept", "CPATH": "/poison", "CUDA_HOME": "/poison"}
    ran = torchmatrix("shell", "cu124", "--", "sh", "-c", script, cwd=project, env=variables, stdin="typed\n", code=7)
    assert ran.out.startswith("typed kept \n")
    assert (project / "kernel.o").exists()


def test_a_shell_needs_one_combination(project):
    edit(project / "matrix.yaml", '"2.6.0"', '["2.5.1", "2.6.0"]')
    assert "Name one: cu124-torch2.5.1-py311, cu124-torch2.6.0-py311" in torchmatrix("shell", cwd=project, code=2).err


def test_a_terminal_gets_a_live_table_and_a_pipe_gets_plain_lines(project):
    ours, theirs = pty.openpty()
    variables = {**{name: value for name, value in os.environ.items() if name != "CI"}, "TERM": "xterm"}
    shown = b""
    with subprocess.Popen([*COMMAND, "shell", "--", "true"], cwd=project, env=variables, stderr=theirs):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while block := terminal.read(4096):
                    shown += block
            except OSError:
                pass
    assert b"files compiled" in shown
    assert b"[0:00]" not in shown
    plain = torchmatrix("shell", "--", "true", cwd=project).err
    assert "[0:00] cu124-torch2.6.0-py311: environment\n" in plain
    assert "\x1b" not in plain
