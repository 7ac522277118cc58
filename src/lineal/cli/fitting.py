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
from lineal.cli.results import fit_object, fit_text, frame_text, to_json
from lineal.cli.settings import chooses_alpha, fit_options
from lineal.cli.spelling import as_flag
from lineal.cli.tables import check_table_path, write_table
from lineal.cli.terminal import emit
from lineal.fitting.options import read_level, read_options
from lineal.formula import parse_formula
from lineal.messages import number, printable
from lineal.sources import Files
from lineal.sources.files.paths import rereadable

_MOST_LINES = 200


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
    several = len(parse_formula(formula).expand().responses) > 1
    validates = flags.cv is not None and not chooses_alpha(flags)
    if several or flags.by:
        cause = "several responses make" if several else "--by makes"
        single = given(outputs, "save", "plot", "report") | ({"cv": flags.cv} if validates else {})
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
        _finish_many(formula, fit_all(formula, data, **options), several, outputs, as_json, level)
        return
    rereads = validates or outputs.plot or outputs.report
    with rereadable(data) if rereads else nullcontext(data) as data:
        folds = _validate(formula, data, flags, options) if validates else None
        _finish(lineal.fit(formula, data, **options), folds, data, outputs, as_json, limits)


def _validate(formula: str, data: Files, flags: Modelling, options: dict[str, Any]) -> pl.DataFrame:
    without_vcov = {name: value for name, value in options.items() if name != "vcov"}
    return lineal.cross_validate(formula, data, flags.cv or 0, flags.seed or 0, **without_vcov)


def _finish(
    fit: lineal.Fit,
    folds: pl.DataFrame | None,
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
    if as_json:
        validation = {} if folds is None else {"cross_validate": folds.to_dicts()}
        emit(to_json(fit_object(fit, level) | validation))
    else:
        emit(fit_text(fit, level) + ("" if folds is None else f"\n\n{_folds_text(folds)}"))
    if outputs.plot is not None:
        from lineal.plots.kinds import save_plot

        save_plot(fit._model, data, outputs.plot)
    if outputs.report is not None:
        from lineal.text.report import write_report

        write_report(fit._model, data, outputs.report, front=as_flag)


def _folds_text(folds: pl.DataFrame) -> str:
    mean: Any = folds["rmse"].mean()
    rmse = number(math.nan if mean is None else mean)
    return f"Cross-validation: mean RMSE {rmse} over {folds.height:,} folds\n{frame_text(folds)}"


def _finish_many(
    formula: str,
    fits: "lineal.Fits",
    by_response: bool,
    outputs: Outputs,
    as_json: bool,
    asked: float | None,
) -> None:
    """Responses are few, and each is shown whole. Groups may be millions, and are one table."""
    table = fits.table(level := asked or 0.95)
    if outputs.table is not None:
        write_table([table], outputs.table)
    if as_json:
        whole = {"formula": formula, "n_dropped": fits.n_dropped, "table": table.to_dicts()}
        if by_response:
            whole["fits"] = {response: fit_object(fit, level) for response, fit in fits.items()}
        emit(to_json(whole))
    elif by_response:
        each = (
            f"{'Response':<11}{printable(y)}\n{fit_text(fit, level)}" for y, fit in fits.items()
        )
        emit("\n\n\n".join(each))
    else:
        lines = [frame_text(table.drop([] if asked else ["lower", "upper"]).head(_MOST_LINES))]
        if (more := table.height - _MOST_LINES) > 0:
            lines.append(f"… and {more:,} more lines; --table and --json give them all")
        if fits.n_dropped:
            lines.append(f"\nRows dropped for missing values: {fits.n_dropped:,}")
        emit("\n".join(lines))
