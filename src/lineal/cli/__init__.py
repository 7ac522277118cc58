"""The ``lineal`` command. Nothing heavy is imported until a subcommand runs."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from lineal.cli import terminal
from lineal.cli.app import app
from lineal.cli.spelling import with_flags
from lineal.errors import LinealError
from lineal.messages import message_of


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    terminal.prepare_streams()
    if arguments is None:
        _own_the_process()
        arguments = sys.argv[1:]
    try:
        with terminal.tidy_warnings():
            command = typer.main.get_command(app)
            return command.main([*arguments] or ["--help"], "lineal", standalone_mode=False) or 0
    except typer.TyperException as error:
        terminal.say("error", f"{error.format_message()} See --help.")
        return 2
    except (LinealError, OSError) as error:
        terminal.say("error", with_flags(message_of(error)))
    except UnicodeEncodeError:
        terminal.say("error", "An argument is not UTF-8 text. Check the terminal's encoding.")
    except MemoryError:
        terminal.say("error", "There is not enough memory. Use fewer terms, levels or threads.")
    return 1


def _own_the_process() -> None:
    # Searching the imported packages for garbage, then again at exit, is a sixth of a small fit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Idle OpenBLAS threads would spin for 0.1 s after each call, on the cores that read the file.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for name in signal.Signals.__members__.keys() & {"SIGTERM", "SIGHUP"}:
        if signal.getsignal(signal.Signals[name]) is signal.SIG_DFL:  # not under nohup
            signal.signal(signal.Signals[name], _unwind)


def _unwind(number: int, frame: object) -> NoReturn:
    """Leave by an exception, as Ctrl-C does, so that temporary files are removed."""
    sys.exit(128 + number)
