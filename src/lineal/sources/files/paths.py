"""Turns the paths and globs that were given into the files to read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from lineal.errors import DataError, warn
from lineal.sources.files.folders import folder_files, is_litter, natural
from lineal.sources.files.lakes import lake_holding, readable_lake
from lineal.sources.files.unpack import Copy, is_pipe, open_bytes
from lineal.sources.options import Files
from lineal.support.messages import did_you_mean, option
from lineal.support.passwords import without_password
from lineal.support.row_cache import copy_to_disk


def expand(patterns: Iterable[str]) -> list[str]:
    """Every file, in the order in which it is read. A Delta or Iceberg table stays a folder."""
    paths = [path for pattern in patterns for path in _expand(pattern)]
    if paths.count("-") > 1:
        raise DataError("Standard input is named twice, but can be read only once. Give one '-'.")
    return paths


@contextmanager
def rereadable(files: Files) -> Iterator[Files]:
    """The same files for several jobs in turn: each pipe is copied to a temporary file."""
    with ExitStack() as stack:

        def copied(path: str) -> Copy:
            pipe = open_bytes(path, stack)
            copy = Copy(stack.enter_context(copy_to_disk(pipe, os.path.basename(path))))
            copy.original = path
            return copy

        paths = (copied(path) if is_pipe(path) else path for path in expand(files.paths))
        yield replace(files, paths=tuple(paths))


def _expand(pattern: str) -> list[str]:
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", pattern):
        fault = f"{_shown(pattern)} is a URL, and lineal reads local files only. "
        remedy = "Download it first. For a database, use " + option("query", text="lineal.query")
        raise DataError(fault + remedy + ".")
    path = pattern if os.path.exists(pattern) else os.path.expanduser(pattern)
    if os.path.isdir(path):
        return [path] if readable_lake(path) else _outside_lakes(list(folder_files(path)))
    if path == "-" or os.path.exists(path):
        return [path]
    if "\0" not in path and re.search(r"[*?[]", path):
        found = [each for each in glob.glob(path, recursive=True) if not os.path.isdir(each)]
        found = [each for each in found if not is_litter(os.path.basename(each))]
        if not found:
            raise DataError(
                f"No file matches {_shown(pattern)!r}. Check the folder and the pattern."
            )
        return _outside_lakes(sorted(found, key=natural))
    try:
        nearby = os.listdir(os.path.dirname(path) or ".")
    except (OSError, ValueError):
        nearby = []
    hint = did_you_mean(os.path.basename(path)[:200], nearby[:10_000]) or " Check the path."
    raise DataError(f"There is no file {_shown(pattern)!r:.300}.{hint}")


def _shown(pattern: str) -> str:
    """What was given as a path, for a message. It may be a database's URI."""
    return without_password(pattern, pattern)


def _outside_lakes(paths: list[str]) -> list[str]:
    """The files that a folder or a glob gave, unless they belong to a table with stale ones."""
    if lake := lake_holding(paths):
        raise lake.refusal()
    return paths


def warn_of_lake(paths: Sequence[str]) -> None:
    """Warn of a list of a lake's files: its log may have given them, but so may a shell's glob."""
    if len(paths) > 1 and (lake := lake_holding(paths)):
        warn(
            f"{lake.description}. Unless its log gave these files, they may hold old and new rows "
            f"together. {lake.remedy}"
        )
