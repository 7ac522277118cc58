"""``lineal compare``: puts saved models side by side, or tests nested ones."""

import csv
from collections.abc import Callable, Sequence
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
    check_outputs({"table": table, "plot": flags.plot}, models=paths)
    _check_files(flags, table)
    own_titles, fits = _columns(paths)
    terms = {term for fit in fits for term in fit.terms}
    text: Callable[[str], str] = lineal.Latex if flags.latex else str
    titles = _titles(list(map(text, flags.title or ())), own_titles)
    labels = named_values(flags.label, "--label", terms)
    rows = _by_heading(flags.row, "--row")
    groups = _by_heading(flags.group, "--group")
    comparison = lineal.compare(
        dict(zip(titles, fits, strict=True)),
        keep=flags.keep,
        drop=flags.drop,
        labels={term: text(label) for term, label in labels},
        digits=flags.digits,
        stars=flags.stars,
        statistics=flags.statistics and comma_separated(flags.statistics),
        rows={text(label): map(text, _cells(cells)) for label, cells in rows.items()},
        notes=list(map(text, flags.note or ())),
        groups={text(heading): _count(count) for heading, count in groups.items()} or None,
    )
    if flags.plot is not None:
        comparison._save_plot(flags.plot)
    if table is not None:
        caption = None if flags.caption is None else text(flags.caption)
        comparison.save(table, caption=caption, label=flags.table_label)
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


def _check_files(flags: CompareFlags, table: str | None) -> None:
    """Refuse, before anything is written, what the files that were named cannot hold."""
    if table is None or not table.lower().endswith(".tex"):
        refuse(given(flags, "caption", "table_label", "latex"), "needs --table FILE.tex.")
    if flags.caption is None:
        refuse(given(flags, "table_label"), "refers to a table's number, so it needs --caption.")
    if flags.plot is not None:
        from lineal.plots.choosing import check_plot_path

        check_plot_path(flags.plot)


def _by_heading(settings: Sequence[str] | None, flag: str) -> dict[str, str]:
    """Each ``HEADING=VALUE``, cut at its last =, so that a heading may be an equation."""
    found = {}
    for setting in settings or ():
        heading, equals, value = setting.rpartition("=")
        if not equals:
            raise OptionError(f"{flag} takes NAME=VALUE, not {setting!r}.")
        if heading in found:
            raise OptionError(f"{flag} names {heading!r} twice. Give each a name of its own.")
        found[heading] = value
    return found


def _cells(text: str) -> list[str]:
    """As in a CSV file, a cell that holds a comma stands in double quotes."""
    [cells] = csv.reader([" ".join(text.splitlines())], skipinitialspace=True)
    return cells or [""]


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise OptionError(f"--group takes a number of models after its =, not {text!r}.")
    return int(text)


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


def _titles(asked: list[str], own: list[str]) -> list[str]:
    """Those of ``--title``, or else the fits' own, or numbers if two of those are the same."""
    count = len(own)
    if not asked:
        return own if len(set(own)) == count else [f"({number + 1})" for number in range(count)]
    if len(asked) != count or len(set(asked)) != count:
        raise OptionError(f"Give each model a --title of its own ({count:,} in all), or give none.")
    return asked
