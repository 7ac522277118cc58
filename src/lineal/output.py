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
_SYSTEM_ERROR = re.compile(r"os error (\d+)|Errno (\d+)")
_PLAIN = {"·": "*", "…": "...", "−": "-", "×": "x", "±": "+/-"}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_PLAIN |= {raised: str(digit) for digit, raised in enumerate(_RAISED)}


def in_ascii(text: str) -> str:
    return "".join(c if c.isascii() else _PLAIN.get(c) or ascii(c)[1:-1] for c in text)


def for_console(text: str) -> str:
    """The text, with ASCII in the place of any character that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def respelled(found: re.Match[str]) -> str:
        if found[0].encode(encoding, "replace").decode(encoding) == found[0]:
            return found[0]
        is_power = found[0][0] in _RAISED and not text.endswith("R", 0, found.start())
        return "^" * is_power + in_ascii(found[0])

    return re.sub(rf"[{_RAISED}]+|[^\x00-\x7f]", respelled, text)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written, or is one of `inputs`. Call it before long work."""
    target = Path(os.path.expanduser(path))
    for source in inputs:
        if target.is_file() and os.path.exists(source) and target.samefile(source):
            raise OutputError(f"{path} is an input, and would be overwritten. Choose another path.")
    if not _is_stream(target):
        with _reported(path):
            _scratch_beside(target).unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to. It takes the place of `path` if the block ends well."""
    target = Path(os.path.expanduser(path))
    with _reported(path):
        if _is_stream(target):
            yield target
            return
        scratch = _scratch_beside(target)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target.resolve())
        finally:
            scratch.unlink(missing_ok=True)


def _is_stream(target: Path) -> bool:
    """Such as /dev/null or a named pipe, which must be written to and not replaced."""
    return target.is_char_device() or target.is_fifo()


def _scratch_beside(target: Path) -> Path:
    if target.is_dir():
        raise IsADirectoryError(0, "It is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(0, "It is read-only")
    scratch = target.resolve().with_name(f".lineal-{secrets.token_hex(6)}{target.suffix}")
    scratch.touch(exist_ok=False)
    return scratch


@contextmanager
def _reported(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OutputError, BrokenPipeError):
        raise
    except OSError as error:
        cause = (
            "Its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        )
        raise OutputError(f"Cannot write {path}. {cause or error}. Choose another path.") from error
    except Exception as error:
        # Polars reports a failed write as an error of its own, with the system's in its text.
        if isinstance(error, LinealError) or not (found := _SYSTEM_ERROR.search(str(error))):
            raise
        cause = os.strerror(int(found[1] or found[2]))
        raise OutputError(f"Cannot write {path}. {cause}. Choose another path.") from error
