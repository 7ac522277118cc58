"""Tells the formula of ``lineal fit`` from its files, or makes one from ``--y`` and ``--x``."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NoReturn

import typer

from lineal.cli.flag_checks import flag_of, given, refuse
from lineal.cli.flags import ColumnFlags, ModelFlags, ReadFlags
from lineal.cli.inputs import input_rows, names_rows, rereadable
from lineal.cli.paths import STANDARD_STREAM
from lineal.cli.terminal import emit, say
from lineal.errors import OptionError
from lineal.sources import Files
from lineal.support.passwords import without_password

_INCOMPLETE = 2
"""The exit status of any command line that lacks a part."""


@contextmanager
def formula_and_files(
    words: Sequence[str], columns: ColumnFlags, modelling: ModelFlags, reading: ReadFlags
) -> Iterator[tuple[str, Sequence[str]]]:
    """The formula and the paths that the arguments stand for. Files alone end in a suggestion."""
    has_query = names_rows((), reading)
    first, *rest = words or [""]
    if columns.y is None:
        refuse(given(columns), "goes with --y, which names the column to explain.")
        if not words or (not has_query and (_is_file(first) or not (rest or "~" in first))):
            _suggest(words, reading)
        if not rest and not has_query:
            say("error", "Missing argument: name the data's FILE after the formula, or --query.")
            raise typer.Exit(_INCOMPLETE)
        yield first, rest
        return
    if "~" in first.lstrip("~") and not _is_file(first):
        raise OptionError("Give a formula or --y, not both.")
    from lineal.cli.chosen_columns import formula_of, needs_survey

    data = input_rows(words, reading)
    with rereadable(data) if needs_survey(columns) else nullcontext(data) as data:
        formula = formula_of(columns, data, _columns_of_flags(modelling))
        yield formula, data.paths if isinstance(data, Files) else ()


def _is_file(word: str) -> bool:
    path = os.path.expanduser(word)
    if word == STANDARD_STREAM or os.path.exists(path):
        return True
    return "~" not in path and bool(glob.glob(path))


def _columns_of_flags(flags: ModelFlags) -> list[str]:
    """The columns that have another job in the fit."""
    names = []
    for value in given(flags, "weights", "frequency", "by", "cluster").values():
        names += value if isinstance(value, list) else [value]
    return names


def _suggest(paths: Sequence[str], reading: ReadFlags) -> NoReturn:
    """List the files' columns, and print a command that would fit some of them."""
    from lineal.cli.chosen_columns import suggested_flags
    from lineal.cli.commands.columns import print_columns
    from lineal.describing import columns_frame, survey

    surveys = survey(input_rows(paths, reading))
    print_columns(columns_frame(surveys), spelled=False)
    if (flags := suggested_flags(surveys)) is None:
        emit("\nA fit needs a column of numbers to explain, and another column to explain it by.")
        raise typer.Exit(_INCOMPLETE)
    if any(column.kind == "refused" for column in surveys):
        emit("\nTo use a refused column, add the flag that its warning names, and run this again.")
    words = ["lineal", "fit", *paths]
    for name, value in given(reading).items():
        for each in value if isinstance(value, list) else [value]:
            shown = without_password(each, each) if name == "database" else str(each)
            words += [flag_of(name), shown]
    emit(
        "\nName the column to explain with --y, and each column to explain it by with --x:"
        f"\n\n  {shlex.join(words)} {flags}"
    )
    raise typer.Exit(_INCOMPLETE)
