"""The `torchmatrix` command: its subcommands, and how an error ends it."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from torchmatrix import __version__
from torchmatrix.cli.groups import with_groups
from torchmatrix.cli.output import error_fields, print_error, print_json
from torchmatrix.cli.repeats import CommandThatChecksRepeats
from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.host.failures import as_failure

_INTERRUPTED = 130
_COMMANDS = (
    *("init", "plan", "update", "lock", "dockerfiles", "build", "test", "shell", "audit", "verify"),
    *("publish", "yank", "merge", "install", "port", "doctor", "explain", "ci", "clean", "schema"),
)


def _application(first_argument: str) -> typer.Typer:
    """Make the typer application. If the first argument names a command, only that one is imported."""
    app = typer.Typer(
        callback=_top,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"torchmatrix.cli.commands.{name}"), name)
        app.command(cls=CommandThatChecksRepeats)(with_groups(command))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"torchmatrix {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Audited, tested wheels of any PyTorch CUDA extension, for every CUDA, torch and GPU combination."""


def main() -> None:
    # Imports and a large matrix make many objects and little garbage, so collecting less often saves time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    arguments, command = sys.argv[1:], []
    # The parser drops `--`, and could not tell `shell -- python` from `shell python`.
    if arguments[:1] in (["shell"], ["build"], ["test"]) and "--" in arguments:
        arguments, command = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _application("".join(arguments[:1]))(arguments, prog_name="torchmatrix", obj=command)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except SystemExit as ending:
        # The parser has printed what is wrong with the options, and exits while it handles that error.
        if "--json" in arguments and (describe := getattr(ending.__context__, "format_message", None)):
            print_json({"error": error_fields(BadInput(describe(), "Run the command with --help."))})
        raise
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
