"""Writes files so that a failure leaves the old one whole, and text that any console takes."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lineal.errors import LinealError, OutputError

PathLike = str | os.PathLike[str]

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_IN_ASCII = {"·": "*", "…": "...", "−": "-", "×": "x", "±": "+/-"}
_IN_ASCII |= {raised: str(digit) for digit, raised in enumerate(_SUPERSCRIPTS)}
_POWER_OR_NOT_ASCII = re.compile(rf"[{_SUPERSCRIPTS}]+|[^\x00-\x7f]")
_ERROR_NUMBER = re.compile(r"(?:os error|Errno) (\d+)")
"""How Rust and Python quote a system error."""


# Text for a console


def in_ascii(text: str) -> str:
    r"""The text with a lookalike, or else an escape, for each character outside ASCII.

    >>> print(in_ascii("2·x ± é"))
    2*x +/- \xe9
    """
    return "".join(
        character if character.isascii() else _IN_ASCII.get(character, ascii(character)[1:-1])
        for character in text
    )


def for_console(text: str) -> str:
    """The text, with ASCII in the place of any character that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def respelled(found: re.Match[str]) -> str:
        characters = found[0]
        if characters.encode(encoding, "replace").decode(encoding) == characters:
            return characters
        # x² becomes x^2, but R² is a name, and becomes R2.
        is_power = characters[0] in _SUPERSCRIPTS and not text.endswith("R", 0, found.start())
        return "^" + in_ascii(characters) if is_power else in_ascii(characters)

    return _POWER_OR_NOT_ASCII.sub(respelled, text)


# Files


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written, or is one of `inputs`. Call it before long work."""
    target = Path(os.path.expanduser(path))
    for source in inputs:
        if target.is_file() and os.path.exists(source) and target.samefile(source):
            raise OutputError(f"{path} is an input, and would be overwritten. Choose another path.")
    if not _is_stream(target):
        with _as_output_errors(path):
            _scratch_beside(target).unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to. It takes the place of `path` if the block ends well."""
    target = Path(os.path.expanduser(path))
    with _as_output_errors(path):
        if _is_stream(target):
            yield target
            return
        scratch = _scratch_beside(target)
        try:
            yield scratch
            # Without this, a power cut could leave the new name on a file with no contents.
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target.resolve())  # a link stays a link
        finally:
            scratch.unlink(missing_ok=True)


def _is_stream(target: Path) -> bool:
    """Whether it is like /dev/null or a named pipe, which must be written to and not replaced."""
    return target.is_char_device() or target.is_fifo()


def _scratch_beside(target: Path) -> Path:
    """A new, empty file in the target's folder, since only there can it be renamed in one step."""
    if target.is_dir():
        raise IsADirectoryError(0, "It is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(0, "It is read-only")
    scratch = target.resolve().with_name(f".lineal-{secrets.token_hex(6)}{target.suffix}")
    scratch.touch(exist_ok=False)
    return scratch


@contextmanager
def _as_output_errors(path: PathLike) -> Iterator[None]:
    """Turns a failure of the system into an `OutputError` that names the user's path."""
    try:
        yield
    except (OutputError, BrokenPipeError):
        raise
    except FileNotFoundError as error:
        raise _cannot_write(path, "Its folder does not exist") from error
    except OSError as error:
        raise _cannot_write(path, error.strerror or str(error)) from error
    except Exception as error:
        # Polars reports a failed write as an error of its own, with the system's in its text.
        found = _ERROR_NUMBER.search(str(error))
        if isinstance(error, LinealError) or not found:
            raise
        raise _cannot_write(path, os.strerror(int(found[1]))) from error


def _cannot_write(path: PathLike, cause: str) -> OutputError:
    return OutputError(f"Cannot write {path}. {cause}. Choose another path.")
