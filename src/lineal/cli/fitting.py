"""``lineal fit``."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import polars as pl

import lineal
from lineal.cli.flags import Modelling, Outputs, Reading, given, refuse
from lineal.cli.paths import check_outputs, input_files
from lineal.cli.results import fit_object, fit_text, fits_output, frame_text, to_json
from lineal.cli.settings import chooses_alpha, fit_options
from lineal.cli.spelling import as_flag
from lineal.cli.tables import check_table_path, write_table
from lineal.cli.terminal import emit
from lineal.fitting.options import read_level, read_options
from lineal.formula import parse_formula
from lineal.messages import number, printable
from lineal.sources import Files
from lineal.sources.files.paths import rereadable


def run_fit(
    formula: str,
    paths: Sequence[str],
    reading: Reading,
    flags: Modelling,
    outputs: Outputs,
    as_json: bool,
    level: float | None = None,
) -> None:
    limits = read_level(0.95 if level is None else level)
    options, data = fit_options(flags), input_files(paths, reading)
    read_options(**options)  # A mistake in these must not wait until a pipe has been copied.
    parsed = parse_formula(formula).expand()
    several = len(parsed.responses) > 1
    if outputs.fixed_effects is not None:
        check_table_path(outputs.fixed_effects)
        if not parsed.absorbed:
            refuse(given(outputs, "fixed_effects"), "needs effects to absorb: 'y ~ x | firm'.")
    validates = flags.cv is not None and not chooses_alpha(flags)
    if several or flags.by:
        cause = "several responses make" if several else "--by makes"
        single = given(outputs, "report", "fixed_effects") | given(flags, "wild")
        single |= {"cv": flags.cv} if validates else {}
        if several:
            single |= given(flags, "by")
        refuse(single, f"is for one fit, and {cause} many. Leave it out, or fit one at a time.")
    if outputs.table is not None:
        check_table_path(outputs.table, for_reading=True)
    check_outputs(given(outputs), paths)
    if outputs.plot is not None:
        from lineal.plots.kinds import check_plot_path

        check_plot_path(outputs.plot)

    if several or flags.by:
        fit_all = partial(lineal.fit_groups, by=flags.by) if flags.by else lineal.fit_many
        _finish_many(fit_all(formula, data, **options), outputs, as_json, level)
        return
    rereads = validates or flags.wild or outputs.plot or outputs.report
    with rereadable(data) if rereads else nullcontext(data) as data:
        folds = _validate(formula, data, flags, options) if validates else None
        fit = lineal.fit(formula, data, **options)
        wild = flags.wild and (flags.wild, fit.wild_test(flags.wild, data, seed=flags.seed or 0))
        _finish(fit, folds, wild or None, data, outputs, as_json, limits)


def _validate(formula: str, data: Files, flags: Modelling, options: dict[str, Any]) -> pl.DataFrame:
    without_vcov = {name: value for name, value in options.items() if name != "vcov"}
    return lineal.cross_validate(formula, data, flags.cv or 0, flags.seed or 0, **without_vcov)


def _finish(
    fit: lineal.Fit,
    folds: pl.DataFrame | None,
    wild: "tuple[str, lineal.WildTest] | None",
    data: Files,
    outputs: Outputs,
    as_json: bool,
    level: float,
) -> None:
    """The model and the summary come first, so that a failed picture does not lose a long fit."""
    if outputs.save is not None:
        fit.save(outputs.save)
    if outputs.table is not None:
        write_table([fit.table(level)], outputs.table)
    if outputs.fixed_effects is not None:
        write_table([fit.fixed_effects()], outputs.fixed_effects)
    members: dict[str, Any] = {}
    sections = []
    if folds is not None:
        members["cross_validate"] = folds.to_dicts()
        sections.append(_folds_text(folds))
    if wild is not None:
        members["wild_test"] = test = wild[1]
        figures = f"t = {test.statistic:.2f}, p = {number(test.p, 3)}, from {test.draws:,} draws"
        sections.append(f"Wild cluster bootstrap of {printable(wild[0])}: {figures}")
    emit(
        to_json(fit_object(fit, level) | members)
        if as_json
        else "\n\n".join([fit_text(fit, level), *sections])
    )
    if outputs.plot is not None:
        from lineal.plots.event_plot import periods
        from lineal.plots.kinds import save_plot

        kind = "event" if periods(fit._model.solution.coding) else "fit"
        save_plot(fit._model, data, outputs.plot, kind)
    if outputs.report is not None:
        from lineal.text.report import write_report

        write_report(fit._model, data, outputs.report, front=as_flag)


def _folds_text(folds: pl.DataFrame) -> str:
    mean: Any = folds["rmse"].mean()
    rmse = number(math.nan if mean is None else mean)
    return f"Cross-validation: mean RMSE {rmse} over {folds.height:,} folds\n{frame_text(folds)}"


def _finish_many(fits: "lineal.Fits", outputs: Outputs, as_json: bool, level: float | None) -> None:
    if outputs.save is not None:
        fits.save(outputs.save)
    if outputs.table is not None:
        write_table([fits.table(level or 0.95)], outputs.table)
    emit(fits_output(fits, as_json, level))
    if outputs.plot is not None:
        from matplotlib.figure import Figure

        from lineal.plots.keys import plot_keys
        from lineal.plots.kinds import save_figure

        save_figure(plot_keys(fits._collection, None, level or 0.95, None, Figure), outputs.plot)
