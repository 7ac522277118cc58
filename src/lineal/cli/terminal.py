"""Writes results to standard output, and messages to standard error."""

import codecs
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from lineal.cli.spelling import with_flags
from lineal.errors import LinealWarning, OutputError
from lineal.support.messages import message_of, printable
from lineal.support.output import for_console, in_ascii


def prepare_streams() -> None:
    """Make a character that the terminal lacks come out in ASCII."""
    codecs.register_error("lineal", _respell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lineal")


def _respell(error: UnicodeError) -> tuple[str, int]:
    """The handler of an encoding error: what to write instead, and where to go on."""
    assert isinstance(error, UnicodeEncodeError)
    return in_ascii(error.object[error.start : error.end]), error.end


def emit(result: str | bytes) -> bool:
    """Write a line of text, or bytes as they are. False if the reader has gone, as `head` does."""
    if sys.stdout is None:
        return False
    try:
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        else:
            sys.stdout.write(for_console(_inert(result)) + "\n")
        sys.stdout.flush()
    except OSError as error:
        # Python flushes once more as it exits, and would report the failure again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return False
        raise OutputError(f"Cannot write to standard output. {error.strerror}.") from error
    return True


def say(kind: Literal["error", "warning", "note"], message: str) -> None:
    """Write a message to standard error."""
    print(f"lineal: {kind}: {_inert(message)}", file=sys.stderr, flush=True)


def _inert(text: str) -> str:
    """The text with its control characters spelled out, so that a label cannot move the cursor."""
    return "\n".join(map(printable, text.split("\n")))


@contextmanager
def tidy_warnings() -> Iterator[None]:
    """Give each warning once, on one line, however many passes meet it."""
    seen: set[str] = set()

    def show(message: Warning | str, *place: object, **more: object) -> None:
        text = message if isinstance(message, str) else message_of(message)
        line = " ".join(with_flags(text).split())
        if line not in seen:
            seen.add(line)
            say("warning", line)

    with warnings.catch_warnings():
        warnings.simplefilter("always", LinealWarning)
        warnings.showwarning = show
        yield


def is_terminal() -> bool:
    """Whether a person is reading the standard output, and not a program."""
    return sys.stdout is not None and sys.stdout.isatty()
