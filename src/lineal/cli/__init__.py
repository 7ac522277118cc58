"""The ``lineal`` command. Nothing heavy is imported until a subcommand runs.

`app` declares the subcommands and `flags` their flags; `commands` has the work of each. Only
`terminal` writes to standard output and standard error.
"""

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
from lineal.support.messages import message_of
from lineal.support.passwords import without_password

_DONE, _FAILED, _NOT_PARSED = range(3)
_STOPPED_BY_SIGNAL = 128
"""The exit statuses. As in a shell, the signal's number is added to the last."""
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Enough that the imports run with hardly any search for garbage."""
_BLAS_IDLE_EXPONENT = "20"
"""An idle OpenBLAS thread spins for 2 to this power cycles: under a millisecond."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. By default, with the process's arguments."""
    terminal.prepare_streams()
    if arguments is None:
        _own_the_process()
        arguments = sys.argv[1:]
    try:
        with terminal.tidy_warnings():
            command = typer.main.get_command(app)
            status = command.main(list(arguments) or ["--help"], "lineal", standalone_mode=False)
            return status or _DONE
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", arguments)
        return _NOT_PARSED
    except (LinealError, OSError) as error:
        _fail(with_flags(message_of(error)), arguments)
    except UnicodeEncodeError:
        terminal.say("error", "An argument is not UTF-8 text. Check the terminal's encoding.")
    except MemoryError:
        terminal.say("error", "There is not enough memory. Use fewer terms, levels or threads.")
    return _FAILED


def _fail(message: str, arguments: Sequence[str]) -> None:
    """Give an error, which may quote a URI that was typed in the wrong place."""
    for argument in arguments:
        if "://" in argument:
            message = without_password(message, argument)
    terminal.say("error", message)


def _own_the_process() -> None:
    """Settings that suit a short command, and that a library may not make for its caller."""
    # Searching the imported packages for garbage, then again at exit, is a sixth of a small fit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Idle OpenBLAS threads would spin for 0.1 s after each call, on the cores that read the file.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_IDLE_EXPONENT)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number is not None and signal.getsignal(number) is signal.SIG_DFL:  # not under nohup
            signal.signal(number, _unwind)


def _unwind(number: int, frame: object) -> NoReturn:
    """Leave by an exception, as Ctrl-C does, so that temporary files are removed."""
    sys.exit(_STOPPED_BY_SIGNAL + number)
