"""The `torchmatrix` command: its subcommands, and how an error ends it."""

import errno
import io
import os
import signal
import sys
from typing import Annotated

import typer

from torchmatrix import __version__
from torchmatrix.cli import matrix_commands
from torchmatrix.cli.audit_command import audit
from torchmatrix.cli.build_command import build
from torchmatrix.cli.clean_command import clean
from torchmatrix.cli.explain_command import explain
from torchmatrix.cli.output import error_fields, note, print_error, print_json
from torchmatrix.cli.shell_command import shell
from torchmatrix.cli.test_command import test
from torchmatrix.errors import BadInput, TorchmatrixError, as_failure

_INTERRUPTED = 130
_COMMANDS = (
    matrix_commands.plan,
    matrix_commands.lock,
    matrix_commands.dockerfiles,
    build,
    test,
    shell,
    audit,
    explain,
    clean,
    matrix_commands.schema,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _command in _COMMANDS:
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"torchmatrix {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Audited, tested wheels of any PyTorch CUDA extension, for every CUDA, torch and GPU combination."""


def main() -> None:
    arguments, command = sys.argv[1:], []
    # The parser drops `--`, and could not tell `shell -- python` from `shell python`.
    if arguments[:1] == ["shell"] and "--" in arguments:
        arguments, command = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="torchmatrix", obj=command)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if os.environ.get("TORCHMATRIX_TRACEBACK"):
            raise
        failure = as_failure(error) if isinstance(error, TorchmatrixError | OSError) else _unexpected(error)
        print_error(failure)
        if "--json" in arguments:
            print_json({"error": error_fields(failure)})
        sys.exit(failure.exit_code)


def _unexpected(error: Exception) -> TorchmatrixError:
    fix = "This is a fault in torchmatrix. Run it again with TORCHMATRIX_TRACEBACK=1, and report what that prints."
    return TorchmatrixError(f"{type(error).__name__}: {error}", fix)
