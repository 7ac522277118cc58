"""``lineal compare``: puts saved models side by side, or tests nested ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lineal
from lineal.cli.flag_checks import comma_separated, given, named_values, refuse
from lineal.cli.flags import CompareFlags
from lineal.cli.json_output import to_json
from lineal.cli.paths import check_outputs, load_one
from lineal.cli.table_output import check_table_path, show_table
from lineal.cli.terminal import emit, say
from lineal.errors import OptionError
from lineal.support.messages import counted
from lineal.text.comparison import check_room


def run_compare(
    paths: Sequence[str], flags: CompareFlags, *, table: str | None, as_json: bool
) -> None:
    check_outputs({"table": table}, models=paths)
    own_titles, fits = _columns(paths)
    terms = {term for fit in fits for term in fit.terms}
    comparison = lineal.compare(
        dict(zip(_titles(flags.title, own_titles), fits, strict=True)),
        keep=flags.keep,
        drop=flags.drop,
        labels=dict(named_values(flags.label, "--label", terms)),
        digits=flags.digits,
        stars=flags.stars,
        statistics=flags.statistics and comma_separated(flags.statistics),
    )
    if table is not None:
        comparison.save(table)
    if as_json:
        emit(to_json({"table": comparison.to_frame().to_dicts(), "notes": comparison.notes}))
    else:
        emit(repr(comparison))


def run_anova(
    paths: Sequence[str], flags: CompareFlags, *, table: str | None, as_json: bool
) -> None:
    """``--anova``. Groups and responses are not nested in each other, so each file has one fit."""
    check_outputs({"table": table}, models=paths)
    fits = list(map(load_one, paths))
    refuse(given(flags), "is for the table of coefficients, not for --anova.")
    check_table_path(table)
    show_table(lineal.anova(*fits), path=table, as_json=as_json)


def _columns(paths: Sequence[str]) -> tuple[list[str], list[lineal.Fit]]:
    """Every fit in the files, and its title: its file's name, its key, or both."""
    files = [lineal.load(path) for path in paths]
    # Counted first, since making a `Fit` for each of a million groups would take many minutes.
    check_room(sum(1 if isinstance(loaded, lineal.Fit) else len(loaded) for loaded in files))
    titles = []
    fits = []
    for path, loaded in zip(paths, files, strict=True):
        name = Path(path).stem
        if isinstance(loaded, lineal.Fit):
            titles.append(name)
            fits.append(loaded)
            continue
        prefix = f"{name}: " if len(paths) > 1 else ""
        titles += [prefix + _key_text(key) for key in loaded]
        fits += loaded.values()
        if lacking := loaded._collection.keys.height - len(loaded):
            groups = counted(lacking, "group has", "groups have")
            say("note", f"In {path}, {groups} no fit, and so no column.")
    return titles, fits


def _key_text(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _titles(asked: list[str] | None, own: list[str]) -> list[str]:
    """Those of ``--title``, or else the fits' own, or numbers if two of those are the same."""
    count = len(own)
    if not asked:
        return own if len(set(own)) == count else [f"({number + 1})" for number in range(count)]
    if len(asked) != count or len(set(asked)) != count:
        raise OptionError(f"Give each model a --title of its own ({count:,} in all), or give none.")
    return asked
