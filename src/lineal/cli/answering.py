"""``lineal effects`` and ``lineal compare``."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

import lineal
from lineal.cli.flags import Asking, Layout, Reading, given, refuse
from lineal.cli.paths import check_outputs, input_files
from lineal.cli.predicting import load_one, note_scale
from lineal.cli.results import frame_text, to_json
from lineal.cli.tables import check_table_path, write_table
from lineal.cli.terminal import emit, say
from lineal.errors import OptionError
from lineal.fitting.answers import effects
from lineal.fitting.options import read_level
from lineal.messages import listing
from lineal.sources.files.paths import rereadable
from lineal.sources.names import quote


def run_effects(
    model_path: str, paths: Sequence[str], reading: Reading, asked: Asking, as_json: bool
) -> None:
    is_means = asked.means or asked.pairs
    _check(asked, is_means)
    check_outputs(given(asked, "table", "plot"), paths, model_path)
    model = load_one(model_path)._model
    at: dict[str, list[str]] = {}
    for name, value in _pairs(asked.at, "--at", model.plan.predictor_columns):
        at.setdefault(name, []).append(value.strip())
    of, by = asked.of[0] if asked.of and is_means else asked.of, asked.by

    with rereadable(input_files(paths, reading)) as data:
        if asked.plot is not None:
            from lineal.plots.kinds import save_plot

            choices = {"of": of, "along": asked.along, "by": by, "at": at}
            save_plot(model, data, asked.plot, "means" if is_means else "effects", choices)
            if not (asked.table or as_json):
                return
        if is_means:
            answer = effects.means(model, data, of, by, at, asked.pairs, asked.level or 0.95)
        else:
            answer = effects.effects(model, data, of, by, at, asked.level or 0.95)
    _show(answer.announced(), asked.table, as_json)
    if answer.references:
        compared = [f"{name} = {level}" for name, level in answer.references.items()]
        say("note", f"Levels are compared with {listing(compared, 8)}.")
    note_scale(model.plan, "Estimates")


def _check(asked: Asking, is_means: bool) -> None:
    if is_means:
        if len(asked.of or ()) != 1:
            raise OptionError("Means are of one column. Give --of once.")
        refuse(given(asked, "along"), "is for a plot of an effect. Means are drawn along --of.")
    if asked.level is not None:
        read_level(asked.level)
    if asked.table is not None:
        check_table_path(asked.table, for_reading=True)
    if asked.plot is None:
        refuse(given(asked, "along"), "is the horizontal axis of a plot. Add --plot.")
        return
    from lineal.plots.kinds import check_plot_path

    refuse(given(asked, "pairs", "level"), "does not go with --plot. Leave out one of them.")
    check_plot_path(asked.plot)


def run_compare(
    paths: Sequence[str], layout: Layout, anova: bool, table: str | None, as_json: bool
) -> None:
    check_outputs({"table": table} if table is not None else {}, [], *paths)
    fits = list(map(load_one, paths))
    if anova:
        refuse(given(layout), "is for the table of coefficients, not for --anova.")
        if table is not None:
            check_table_path(table, for_reading=True)
        _show(lineal.anova(*fits), table, as_json)
        return
    titles = layout.title or [Path(path).stem for path in paths]
    if not layout.title and len(set(titles)) < len(titles):
        titles = [f"({i + 1})" for i in range(len(paths))]
    if len(set(titles)) != len(paths) or len(titles) != len(paths):
        raise OptionError(f"Give a different --title for each of the {len(paths)} models, or none.")
    comparison = lineal.compare(
        dict(zip(titles, fits, strict=True)),
        keep=layout.keep,
        drop=layout.drop,
        labels=dict(_pairs(layout.label, "--label", {name for fit in fits for name in fit.terms})),
        digits=layout.digits,
        stars=layout.stars,
        statistics=layout.statistics
        and [n for names in layout.statistics for n in names.split(",")],
    )
    if table is not None:
        comparison.save(table)
    whole = {"table": comparison.to_frame().to_dicts(), "notes": comparison.notes}
    emit(to_json(whole) if as_json else repr(comparison))


def _pairs(
    settings: Sequence[str] | None, flag: str, names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Cuts each at its first =, unless that is part of one of the `names`."""
    for setting in settings or ():
        if "=" not in setting:
            raise OptionError(f"{flag} takes NAME=VALUE, not {quote(setting)}.")
        known = (name for name in names if setting.startswith(f"{name}="))
        name = max(known, key=len, default=setting.partition("=")[0])
        yield name, setting[len(name) + 1 :]


def _show(frame: pl.DataFrame, table: str | None, as_json: bool) -> None:
    if table is not None:
        write_table([frame], table)
    emit(to_json({"table": frame.to_dicts()}) if as_json else frame_text(frame))
